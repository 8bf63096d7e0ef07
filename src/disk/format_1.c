#include "disk/format_1.h"

#include <baton/wire.h>

#include "disk/record.h"
#include "types/types.h"

enum old_type {
    OLD_PUT = 1,
    OLD_DELETE = 2,
    OLD_DEADLINE = 3,
    OLD_WRITE_AT = 4,
    OLD_SET_FIELD = 5, /* `number` is the length of the field's name, with which the value starts */
    OLD_DELETE_FIELD = 6,
    OLD_TABLE = 14,
    OLD_DICTIONARY = 15
};

enum old_kind { OLD_STRING = 0, OLD_SMALL_HASH = 1, OLD_LARGE_HASH = 2, OLD_TUPLE = 3 };

enum { OLD_HAS_NUMBER = 0x80 };

struct old_record {
    enum old_type type;
    enum old_kind kind;
    uint64_t number;
    struct bytes key;
    struct bytes value;
};

/* Refuses the lengths that would overflow the present header, too. */
static bool take(struct bytes *records, struct old_record *old)
{
    uint64_t header;
    if (records->length < sizeof header)
        return false;
    memcpy(&header, records->data, sizeof header);
    size_t key_offset = sizeof header + (header & OLD_HAS_NUMBER ? sizeof old->number : 0);
    size_t value_offset = key_offset + (header >> 8 & 0xFFFFFF);
    size_t size = value_offset + (header >> 32);
    if (records->length < size)
        return false;

    *old = (struct old_record){.type = (enum old_type)(header & 0xF),
                               .kind = (enum old_kind)(header >> 4 & 0x7),
                               .key = bytes_of(records->data + key_offset, value_offset - key_offset),
                               .value = bytes_of(records->data + value_offset, size - value_offset)};
    if (header & OLD_HAS_NUMBER)
        memcpy(&old->number, records->data + sizeof header, sizeof old->number);
    *records = bytes_of(records->data + size, records->length - size);
    return old->kind <= OLD_TUPLE && old->key.length <= BATON_KEY_BYTES_MAX &&
           old->value.length <= RECORD_VALUE_MASK;
}

static struct record put_of(const struct old_record *old)
{
    static const unsigned KINDS[] = {[OLD_STRING] = ROW_STRING,
                                     [OLD_SMALL_HASH] = ROW_HASH,
                                     [OLD_LARGE_HASH] = ROW_HASH,
                                     [OLD_TUPLE] = ROW_TUPLE};
    return (struct record){.type = RECORD_PUT,
                           .kind = KINDS[old->kind],
                           .is_large = old->kind == OLD_LARGE_HASH,
                           .number = old->number,
                           .key = old->key,
                           .value = old->value};
}

static bool field_of(const struct old_record *old, struct record *record)
{
    if (old->number > MIN(old->value.length, BATON_KEY_BYTES_MAX))
        return false;
    *record =
        (struct record){.type = old->type == OLD_SET_FIELD ? RECORD_PUT_PART : RECORD_DELETE_PART,
                        .kind = ROW_HASH,
                        .key = bytes_of(old->value.data, old->number),
                        .value = bytes_of(old->value.data + old->number, old->value.length - old->number)};
    return true;
}

static bool record_of(const struct old_record *old, struct record *record)
{
    *record = (struct record){.number = old->number, .key = old->key, .value = old->value};
    switch (old->type) {
    case OLD_PUT:
        *record = put_of(old);
        return true;
    case OLD_DELETE:
        record->type = RECORD_DELETE;
        return true;
    case OLD_DEADLINE:
        record->type = RECORD_DEADLINE;
        return true;
    case OLD_WRITE_AT:
        *record = (struct record){
            .type = RECORD_PUT_PART, .kind = ROW_STRING, .number = old->number, .value = old->value};
        return true;
    case OLD_SET_FIELD:
    case OLD_DELETE_FIELD:
        return field_of(old, record);
    case OLD_TABLE:
        record->type = RECORD_TABLE;
        return true;
    case OLD_DICTIONARY:
        record->type = RECORD_DICTIONARY;
        return true;
    }
    return false;
}

static bool translate(struct bytes group, struct buffer *out)
{
    struct record_writer writer = {0};
    while (group.length) {
        struct old_record old;
        struct record record;
        if (!take(&group, &old) || !record_of(&old, &record))
            return false;
        if (record.type >= RECORD_PUT_PART)
            record_name_row(&writer, out, old.key);
        size_t key_offset = record_append(out, &record);
        if (record_names_row(&record))
            writer = (struct record_writer){.key_offset = key_offset, .key_length = record.key.length};
        else if (record.type == RECORD_TABLE)
            writer = (struct record_writer){0};
    }
    return true;
}

bool format_1_translate(struct buffer *records, size_t offset)
{
    if (offset == records->length)
        return true;
    struct buffer translated = {0};
    bool is_translated = translate(bytes_of(records->data + offset, records->length - offset), &translated);
    records->length = offset;
    buffer_append_needed(records, buffer_bytes(&translated));
    buffer_free(&translated);
    return is_translated;
}
