#include "disk/record.h"

#include <baton/wire.h>

#include <assert.h>

#include "store/database_map.h"
#include "types/types.h"

static_assert((int)BATON_KEY_BYTES_MAX <= (int)RECORD_KEY_MASK, "a key's length fits the header");
static_assert((int)BATON_VALUE_BYTES_MAX <= (int)RECORD_VALUE_MASK, "a value's length fits the header");

void record_switch_table(struct record_writer *writer, struct buffer *buffer, uint32_t table,
                         uint64_t generation)
{
    *writer = (struct record_writer){.has_table = true, .table = table, .generation = generation};
    record_append(
        buffer,
        &(struct record){.type = RECORD_TABLE, .number = generation, .key = bytes_of(&table, sizeof table)});
}

void record_name_row(struct record_writer *writer, struct buffer *buffer, struct bytes key)
{
    if (writer->key_offset &&
        bytes_equal(key, bytes_of(buffer->data + writer->key_offset, writer->key_length)))
        return;
    writer->key_offset = record_append(buffer, &(struct record){.type = RECORD_KEY, .key = key});
    writer->key_length = key.length;
}

void record_write_part(struct record_writer *writer, struct buffer *buffer, const struct change *change)
{
    struct record part = {.type = (enum record_type)change->type,
                          .kind = change->kind,
                          .number = change->number,
                          .key = change->part,
                          .value = change->value};
    require(part.key.length <= BATON_KEY_BYTES_MAX);
    record_name_row(writer, buffer, change->key);
    record_append(buffer, &part);
}

void record_write_dictionary(struct buffer *buffer, struct bytes dictionary)
{
    require(dictionary.length <= RECORD_VALUE_MASK);
    record_append(buffer, &(struct record){.type = RECORD_DICTIONARY, .value = dictionary});
}

void record_write_database_map(struct buffer *buffer, struct bytes map, uint64_t version)
{
    record_append(buffer, &(struct record){.type = RECORD_DATABASE_MAP, .number = version, .value = map});
}

void record_write_slots(struct buffer *buffer, const struct owned_slots *owned)
{
    record_append(buffer, &(struct record){.type = RECORD_SLOTS, .value = bytes_of(owned, sizeof *owned)});
}

static struct change change_of(const struct record_reader *reader, const struct record *record)
{
    struct change change = {.type = (enum change_type)record->type,
                            .kind = (uint8_t)record->kind,
                            .is_large = record->is_large,
                            .key = record->key,
                            .value = record->value};
    if (change_is_of_a_part(&change)) {
        change.key = reader->key;
        change.part = record->key;
        change.number = record->number;
    } else {
        change.deadline_ms = (int64_t)record->number;
    }
    return change;
}

static bool suits_its_type(const struct record_reader *reader, const struct record *record)
{
    struct change change = change_of(reader, record);
    return types_accept(&change);
}

bool record_is_sound(const struct record_reader *reader, const struct record *record)
{
    if (record->key.length > BATON_KEY_BYTES_MAX ||
        (record->type != RECORD_DICTIONARY && record->value.length > BATON_VALUE_BYTES_MAX))
        return false;
    if (record->type == RECORD_PUT && !record->is_large)
        return reader->has_table && record->kind < ROW_KIND_COUNT;
    if (record->type == RECORD_PUT)
        return reader->has_table && record->value.length == 0 && suits_its_type(reader, record);
    if (record->type >= RECORD_PUT_PART)
        return reader->has_key && !record->is_large && suits_its_type(reader, record);
    if (record->kind || record->is_large)
        return false;
    switch (record->type) {
    case RECORD_DELETE:
    case RECORD_KEY:
        return reader->has_table && record->value.length == 0 && !record->number;
    case RECORD_DEADLINE:
        return reader->has_table && record->value.length == 0;
    case RECORD_TABLE:
        return record->key.length == sizeof(uint32_t) && record->value.length == 0 &&
               record->number <= UINT32_MAX;
    case RECORD_DICTIONARY:
        return record->key.length == 0 && !record->number;
    case RECORD_ORDER:
        return record->key.length == 0 && record->value.length == 0;
    case RECORD_DATABASE_MAP:
        return record->key.length == 0 && database_map_is_valid(record->value);
    case RECORD_SLOTS:
        return record->key.length == 0 && !record->number &&
               record->value.length == sizeof(struct owned_slots);
    default:
        return false;
    }
}

void record_follow(struct record_reader *reader, const struct record *record)
{
    if (record->type == RECORD_TABLE) {
        *reader = (struct record_reader){.has_table = true, .generation = record->number};
        memcpy(&reader->table, record->key.data, sizeof reader->table);
    } else if (record_names_row(record)) {
        reader->has_key = true;
        reader->key = record->key;
    }
}

bool record_read(struct record_reader *reader, const struct record *record, struct change *change)
{
    record_follow(reader, record);
    if (record->type >= RECORD_KEY && record->type < RECORD_PUT_PART)
        return false;

    *change = change_of(reader, record);
    return true;
}
