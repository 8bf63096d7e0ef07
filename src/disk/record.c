#include "disk/record.h"

#include "baton/wire.h"

void record_append_table(struct buffer *buffer, uint32_t table, uint64_t generation)
{
    record_append(
        buffer,
        &(struct record){.type = RECORD_TABLE, .number = generation, .key = bytes_of(&table, sizeof table)});
}

void record_append_field(struct buffer *buffer, struct bytes key, struct bytes name, struct bytes value)
{
    struct record record = {.type = RECORD_SET_FIELD,
                            .number = name.length,
                            .key = key,
                            .value.length = name.length + value.length};
    uint8_t *room = buffer_reserve(buffer, record_size(&record));
    if (room) {
        bytes_copy(bytes_copy(record_write_start(room, &record), name), value);
        buffer->length += record_size(&record);
    }
}

bool record_is_sound(const struct record *record)
{
    size_t length = record->value.length;
    if (record->key.length > BATON_KEY_BYTES_MAX || record->kind >= RECORD_KIND_END)
        return false;
    switch (record->type) {
    case RECORD_TABLE:
        return record->key.length == sizeof(uint32_t) && length == 0;
    case RECORD_DICTIONARY:
        return record->key.length == 0;
    case RECORD_PUT:
        return record->number <= INT64_MAX &&
               length <= (record->kind == RECORD_FIELDS ? 0 : BATON_VALUE_BYTES_MAX);
    case RECORD_DELETE:
    case RECORD_SET_DEADLINE:
        return record->number <= INT64_MAX && length == 0;
    case RECORD_WRITE_AT:
        return record->number <= BATON_VALUE_BYTES_MAX && record->number + length <= BATON_VALUE_BYTES_MAX;
    case RECORD_SET_FIELD:
        return record->number <= MIN(length, BATON_VALUE_BYTES_MAX) &&
               length - record->number <= BATON_VALUE_BYTES_MAX;
    case RECORD_DELETE_FIELD:
        return length <= BATON_VALUE_BYTES_MAX;
    default:
        return false;
    }
}
