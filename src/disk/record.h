/* The records that redo, checkpoints and backups are made of. Any thread.
 *
 *   | type:4 | kind:3 | has number:1 | key length:24 | value length:32 |  [number:64]  key  value
 *
 * Each states an outcome, never a computation, so replaying it over a row that has since changed is harmless:
 * the later records put that row right. A run of records opens with a RECORD_TABLE. */
#pragma once

#include "base/buffer.h"

/* These numbers are in users' files. */
enum record_type {
    RECORD_TABLE = 1,        /* the rows that follow: key is the table's id, number its generation */
    RECORD_DICTIONARY = 2,   /* value: every table's definition */
    RECORD_PUT = 3,          /* the whole row, of `kind`; number: its deadline, or 0 */
    RECORD_DELETE = 4,       /* the rest do nothing to a row that is absent, or of another kind */
    RECORD_SET_DEADLINE = 5, /* number: the deadline, or 0 */
    RECORD_WRITE_AT = 6,     /* the string ends with `value`, from offset `number` */
    RECORD_SET_FIELD = 7,    /* value: the field's name, which is `number` bytes long, then its value */
    RECORD_DELETE_FIELD = 8, /* value: the field's name */
    RECORD_TYPE_END
};

enum record_kind {
    RECORD_STRING = 0,
    RECORD_PACKED_FIELDS = 1,
    RECORD_FIELDS = 2,
    RECORD_TUPLE = 3,
    RECORD_KIND_END
};

struct record {
    enum record_type type;
    enum record_kind kind;
    uint64_t number; /* 0 takes no space */
    struct bytes key;
    struct bytes value;
};

enum {
    RECORD_HEADER_BYTES = 8,
    RECORD_OVERHEAD_BYTES_MAX = RECORD_HEADER_BYTES + 8,
    RECORD_TABLE_BYTES_MAX = RECORD_OVERHEAD_BYTES_MAX + 4,
    RECORD_HAS_NUMBER = 0x80
};

static inline size_t record_size(const struct record *record)
{
    return (record->number ? RECORD_OVERHEAD_BYTES_MAX : RECORD_HEADER_BYTES) + record->key.length +
           record->value.length;
}

/* Writes all but the value's bytes, and returns where they go. */
static inline uint8_t *record_write_start(uint8_t *out, const struct record *record)
{
    uint64_t header = (uint64_t)record->type | (uint64_t)record->kind << 4 |
                      (record->number ? RECORD_HAS_NUMBER : 0) | (uint64_t)record->key.length << 8 |
                      (uint64_t)record->value.length << 32;
    out = bytes_copy(out, bytes_of(&header, sizeof header));
    if (record->number)
        out = bytes_copy(out, bytes_of(&record->number, sizeof record->number));
    return bytes_copy(out, record->key);
}

static inline void record_append(struct buffer *buffer, const struct record *record)
{
    size_t size = record_size(record);
    uint8_t *room = buffer_reserve(buffer, size);
    if (likely(room)) {
        bytes_copy(record_write_start(room, record), record->value);
        buffer->length += size;
    }
}

void record_append_table(struct buffer *buffer, uint32_t table, uint64_t generation);
void record_append_field(struct buffer *buffer, struct bytes key, struct bytes name, struct bytes value);

static inline uint32_t record_table_id(const struct record *record)
{
    uint32_t table;
    memcpy(&table, record->key.data, sizeof table);
    return table;
}

/* Takes the first record off `records`. False if they don't start with a whole one. */
static inline bool record_take(struct bytes *records, struct record *record)
{
    uint64_t header;
    if (records->length < sizeof header)
        return false;
    memcpy(&header, records->data, sizeof header);
    size_t key_offset = header & RECORD_HAS_NUMBER ? RECORD_OVERHEAD_BYTES_MAX : RECORD_HEADER_BYTES;
    size_t value_offset = key_offset + (header >> 8 & 0xFFFFFF);
    size_t size = value_offset + (header >> 32);
    if (records->length < size)
        return false;

    *record = (struct record){.type = (enum record_type)(header & 0xF),
                              .kind = (enum record_kind)(header >> 4 & 0x7),
                              .key = bytes_of(records->data + key_offset, value_offset - key_offset),
                              .value = bytes_of(records->data + value_offset, size - value_offset)};
    if (header & RECORD_HAS_NUMBER)
        memcpy(&record->number, records->data + sizeof header, sizeof record->number);
    *records = bytes_of(records->data + size, records->length - size);
    return true;
}

/* Whether its type is known and its lengths are possible. */
bool record_is_sound(const struct record *record);
