/* The records that redo, checkpoints and backups are made of. Any thread.
 *
 *   | type:4 | kind:3 | has number:1 | key length:24 | value length:32 |  [number:64]  key  value
 *
 * Most are a change to a row (store/change.h), which makes them safe to replay over a checkpoint. `number` is
 * then the deadline, the offset, or the length of the field's name, with which the value starts. */
#pragma once

#include "base/buffer.h"
#include "types/types.h"

/* The types besides an enum change_type. These numbers are in users' files. */
enum { RECORD_PACKED_HASH = 1, RECORD_LARGE_HASH = 2, RECORD_TUPLE = 3 };
enum {
    RECORD_WRITE_AT = 4,
    RECORD_SET_FIELD = 5,
    RECORD_DELETE_FIELD = 6,
    RECORD_TABLE = 14, /* opens each run of changes: `key` is the table's id, and `number` its generation */
    RECORD_DICTIONARY = 15 /* `value` is every table's definition */
};

struct record {
    unsigned type;
    unsigned kind;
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

/* Appends a record whose value is `prefix` and then its own. */
static inline void record_append(struct buffer *buffer, const struct record *record, struct bytes prefix)
{
    uint64_t value_length = prefix.length + record->value.length;
    uint64_t header = record->type | (unsigned)record->kind << 4 | (record->number ? RECORD_HAS_NUMBER : 0) |
                      (uint64_t)record->key.length << 8 | value_length << 32;
    size_t size_max = RECORD_OVERHEAD_BYTES_MAX + record->key.length + value_length;
    if (unlikely(buffer->capacity - buffer->length <= size_max))
        buffer_need(buffer, size_max);

    uint8_t *next = bytes_copy(buffer->data + buffer->length, bytes_of(&header, sizeof header));
    if (record->number)
        next = bytes_copy(next, bytes_of(&record->number, sizeof record->number));
    next = bytes_copy(bytes_copy(bytes_copy(next, record->key), prefix), record->value);
    buffer->length = (size_t)(next - buffer->data);
}

static inline void record_append_change(struct buffer *buffer, const struct change *change)
{
    struct record record = {.type = change->type, .key = change->key};
    struct bytes field = {0};
    switch (change->type) {
    case CHANGE_PUT:
        record.kind = change->kind == ROW_TUPLE ? RECORD_TUPLE : change->kind + change->is_large;
        record.number = (uint64_t)change->deadline_ms;
        record.value = change->value;
        break;
    case CHANGE_DELETE:
        break;
    case CHANGE_DEADLINE:
        record.number = (uint64_t)change->deadline_ms;
        break;
    case CHANGE_PUT_PART:
    case CHANGE_DELETE_PART:
        record.type = change->kind == ROW_STRING        ? RECORD_WRITE_AT
                      : change->type == CHANGE_PUT_PART ? RECORD_SET_FIELD
                                                        : RECORD_DELETE_FIELD;
        record.value = change->value;
        field = change->part;
        record.number = change->number + field.length;
        break;
    }
    record_append(buffer, &record, field);
}

void record_append_table(struct buffer *buffer, uint32_t table, uint64_t generation);
void record_append_dictionary(struct buffer *buffer, struct bytes dictionary);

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

    *record = (struct record){.type = header & 0xF,
                              .kind = header >> 4 & 0x7,
                              .key = bytes_of(records->data + key_offset, value_offset - key_offset),
                              .value = bytes_of(records->data + value_offset, size - value_offset)};
    if (header & RECORD_HAS_NUMBER)
        memcpy(&record->number, records->data + sizeof header, sizeof record->number);
    *records = bytes_of(records->data + size, records->length - size);
    return true;
}

/* Whether its type is known and its lengths are possible. The two calls after this one rely on that. */
bool record_is_sound(const struct record *record);
uint32_t record_table_id(const struct record *record);
struct change record_change(const struct record *record);
