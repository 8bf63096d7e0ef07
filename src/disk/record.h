/* The records that redo, checkpoints and backups are made of. Any thread.
 *
 *   | type:8 | kind:5 | is large:1 | has number:1 | 0:2 | key length:17 | value length:30 |
 *   [number:64]  key  value
 *
 * Most are a change to a row (store/change.h), which makes them safe to replay over a checkpoint. A change to
 * a *part* of a row, such as a hash's field, has the part's name as its key. Its row is the one last *named*:
 * by a PUT, DEADLINE or KEY since the last TABLE. So a large row's key is not repeated with each part.
 *
 * Every group of frames must be readable by itself, so each starts with a new writer. */
#pragma once

#include "base/buffer.h"
#include "store/change.h"
#include "store/slot_ledger.h"

/* These numbers are in users' files. */
enum record_type {
    RECORD_PUT = CHANGE_PUT,           /* `number` is the deadline */
    RECORD_DELETE = CHANGE_DELETE,     /* */
    RECORD_DEADLINE = CHANGE_DEADLINE, /* `number` is the deadline */
    RECORD_KEY = 4,                    /* only names a row */
    RECORD_TABLE = 5,        /* opens each run of changes: `key` is the table's id, `number` its generation */
    RECORD_DICTIONARY = 6,   /* `value` is every table's definition */
    RECORD_DATABASE_MAP = 7, /* `value` is a store/database_map.h's; the highest `number` counts */
    RECORD_ORDER = 8, /* `number` is when the next changes to typed tables were committed: see redo.h */
    RECORD_SLOTS = 9, /* `value` is a store/slot_ledger.h's owned_slots */

    /* From here on a type changes a part, and its meaning belongs to the kind. */
    RECORD_PUT_PART = CHANGE_PUT_PART,
    RECORD_DELETE_PART = CHANGE_DELETE_PART,
};

struct record {
    enum record_type type;
    unsigned kind;   /* of a PUT or a part: an enum row_kind */
    bool is_large;   /* of a PUT: the row starts empty, and its parts follow */
    uint64_t number; /* 0 takes no space */
    struct bytes key;
    struct bytes value;
};

enum {
    RECORD_HEADER_BYTES = 8,
    RECORD_NUMBER_BYTES = 8,
    /* What a change takes besides its key, field and value: its own record, and a KEY before it. */
    RECORD_OVERHEAD_BYTES_MAX = 2 * RECORD_HEADER_BYTES + RECORD_NUMBER_BYTES,
    RECORD_TABLE_BYTES_MAX = RECORD_HEADER_BYTES + RECORD_NUMBER_BYTES + sizeof(uint32_t),
};

/* The header's bits. */
enum {
    RECORD_TYPE_MASK = 0xFF,
    RECORD_KIND_SHIFT = 8,
    RECORD_KIND_MASK = 0x1F,
    RECORD_IS_LARGE = 1 << 13,
    RECORD_HAS_NUMBER = 1 << 14,
    RECORD_SPARE_BITS = 3 << 15,
    RECORD_KEY_SHIFT = 17,
    RECORD_KEY_MASK = (1 << 17) - 1,
    RECORD_VALUE_SHIFT = 34,
    RECORD_VALUE_MASK = (1 << 30) - 1,
};

static inline bool record_names_row(const struct record *record)
{
    return record->type == RECORD_PUT || record->type == RECORD_DEADLINE || record->type == RECORD_KEY;
}

/* What the records in one buffer have said so far. All zeros at first, and again if the buffer is cleared. */
struct record_writer {
    bool has_table;
    uint32_t table;
    uint64_t generation;
    size_t key_offset; /* of the row last named, in the buffer, which may move; 0 if there is none */
    size_t key_length;
};

/* Returns the offset of its key. */
static inline size_t record_append(struct buffer *buffer, const struct record *record)
{
    uint64_t header = record->type | record->kind << RECORD_KIND_SHIFT |
                      (record->is_large ? RECORD_IS_LARGE : 0) | (record->number ? RECORD_HAS_NUMBER : 0) |
                      (uint64_t)record->key.length << RECORD_KEY_SHIFT |
                      (uint64_t)record->value.length << RECORD_VALUE_SHIFT;
    size_t size_max = RECORD_HEADER_BYTES + RECORD_NUMBER_BYTES + record->key.length + record->value.length;
    if (unlikely(buffer->capacity - buffer->length <= size_max))
        buffer_need(buffer, size_max);

    uint8_t *data = buffer->data;
    uint8_t *key = bytes_copy(data + buffer->length, bytes_of(&header, sizeof header));
    if (record->number)
        key = bytes_copy(key, bytes_of(&record->number, sizeof record->number));
    buffer->length = (size_t)(bytes_copy(bytes_copy(key, record->key), record->value) - data);
    return (size_t)(key - data);
}

/* Writes a KEY, unless that row is the one last named. */
void record_name_row(struct record_writer *writer, struct buffer *buffer, struct bytes key);

/* The rarer halves of the two functions after them. */
void record_switch_table(struct record_writer *writer, struct buffer *buffer, uint32_t table,
                         uint64_t generation);
void record_write_part(struct record_writer *writer, struct buffer *buffer, const struct change *change);

/* Does nothing if the table and the generation are the current ones. */
static inline void record_write_table(struct record_writer *writer, struct buffer *buffer, uint32_t table,
                                      uint64_t generation)
{
    if (unlikely(!writer->has_table || writer->table != table || writer->generation != generation))
        record_switch_table(writer, buffer, table, generation);
}

/* To a row of the current table. */
static inline void record_write_change(struct record_writer *writer, struct buffer *buffer,
                                       const struct change *change)
{
    struct record record = {.type = RECORD_PUT, .number = (uint64_t)change->deadline_ms, .key = change->key};
    if (likely(change->type == CHANGE_PUT)) {
        record.kind = change->kind;
        record.is_large = change->is_large;
        record.value = change->value;
    } else if (change->type == CHANGE_DEADLINE) {
        record.type = RECORD_DEADLINE;
    } else if (change->type == CHANGE_DELETE) {
        record_append(buffer, &(struct record){.type = RECORD_DELETE, .key = change->key});
        return;
    } else {
        record_write_part(writer, buffer, change);
        return;
    }
    writer->key_offset = record_append(buffer, &record);
    writer->key_length = change->key.length;
}

void record_write_dictionary(struct buffer *buffer, struct bytes dictionary);
void record_write_database_map(struct buffer *buffer, struct bytes map, uint64_t version);
void record_write_slots(struct buffer *buffer, const struct owned_slots *owned);

/* Takes the first record off `records`. False if they don't start with a whole one. */
static inline bool record_take(struct bytes *records, struct record *record)
{
    uint64_t header;
    if (records->length < sizeof header)
        return false;
    memcpy(&header, records->data, sizeof header);
    size_t key_offset = RECORD_HEADER_BYTES + (header & RECORD_HAS_NUMBER ? RECORD_NUMBER_BYTES : 0);
    size_t value_offset = key_offset + (header >> RECORD_KEY_SHIFT & RECORD_KEY_MASK);
    size_t size = value_offset + (header >> RECORD_VALUE_SHIFT);
    if (records->length < size || header & RECORD_SPARE_BITS)
        return false;

    *record = (struct record){.type = (enum record_type)(header & RECORD_TYPE_MASK),
                              .kind = header >> RECORD_KIND_SHIFT & RECORD_KIND_MASK,
                              .is_large = header & RECORD_IS_LARGE,
                              .key = bytes_of(records->data + key_offset, value_offset - key_offset),
                              .value = bytes_of(records->data + value_offset, size - value_offset)};
    if (header & RECORD_HAS_NUMBER)
        memcpy(&record->number, records->data + sizeof header, sizeof record->number);
    *records = bytes_of(records->data + size, records->length - size);
    return true;
}

/* What the records read so far have said. All zeros at first. */
struct record_reader {
    bool has_table;
    bool has_key;
    uint32_t table;
    uint64_t generation;
    struct bytes key; /* of the row last named; it points into the records */
};

/* Whether its type is known, its fields are possible, and the reader has the table and row that it needs.
 * A small row's value is checked only when it is applied. */
bool record_is_sound(const struct record_reader *reader, const struct record *record);
/* Takes note of a sound record. The reader must see every one, by this call or the next. */
void record_follow(struct record_reader *reader, const struct record *record);
/* Follows the record. True if it is a change, which is then in `change`; false for any other. */
bool record_read(struct record_reader *reader, const struct record *record, struct change *change);
