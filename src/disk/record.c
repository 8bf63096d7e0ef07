#include "disk/record.h"

#include <baton/wire.h>

/* A field is a row too, with its name as the key. */
enum { FIELD_NAME_BYTES_MAX = BATON_KEY_BYTES_MAX };

void record_append_table(struct buffer *buffer, uint32_t table, uint64_t generation)
{
    struct record record = {
        .type = RECORD_TABLE, .number = generation, .key = bytes_of(&table, sizeof table)};
    record_append(buffer, &record, bytes_of(NULL, 0));
}

void record_append_dictionary(struct buffer *buffer, struct bytes dictionary)
{
    record_append(buffer, &(struct record){.type = RECORD_DICTIONARY, .value = dictionary},
                  bytes_of(NULL, 0));
}

bool record_is_sound(const struct record *record)
{
    size_t length = record->value.length;
    if (record->key.length > BATON_KEY_BYTES_MAX || record->kind > RECORD_TUPLE)
        return false;
    switch (record->type) {
    case RECORD_TABLE:
        return record->key.length == sizeof(uint32_t) && length == 0 && record->number <= UINT32_MAX;
    case RECORD_DICTIONARY:
        return record->key.length == 0;
    case CHANGE_PUT:
        return length <= (record->kind == RECORD_LARGE_HASH ? 0 : BATON_VALUE_BYTES_MAX);
    case CHANGE_DELETE:
    case CHANGE_DEADLINE:
        return length == 0;
    case RECORD_WRITE_AT:
        return record->number <= BATON_VALUE_BYTES_MAX && record->number + length <= BATON_VALUE_BYTES_MAX;
    case RECORD_SET_FIELD:
    case RECORD_DELETE_FIELD:
        return record->number <= MIN(length, FIELD_NAME_BYTES_MAX) &&
               length - record->number <= BATON_VALUE_BYTES_MAX;
    default:
        return false;
    }
}

uint32_t record_table_id(const struct record *record)
{
    uint32_t table;
    memcpy(&table, record->key.data, sizeof table);
    return table;
}

struct change record_change(const struct record *record)
{
    struct change change = {.type = record->type,
                            .kind = record->kind - (record->kind >= RECORD_LARGE_HASH),
                            .is_large = record->kind == RECORD_LARGE_HASH,
                            .key = record->key,
                            .value = record->value};
    if (record->type == CHANGE_PUT || record->type == CHANGE_DEADLINE) {
        change.deadline_ms = (int64_t)record->number;
    } else if (record->type == RECORD_WRITE_AT) {
        change.type = CHANGE_PUT_PART;
        change.kind = ROW_STRING;
        change.number = record->number;
    } else if (record->type != CHANGE_DELETE) {
        change.type = record->type == RECORD_SET_FIELD ? CHANGE_PUT_PART : CHANGE_DELETE_PART;
        change.kind = ROW_HASH;
        change.part = bytes_of(record->value.data, record->number);
        change.value = bytes_of(record->value.data + record->number, record->value.length - record->number);
    }
    return change;
}
