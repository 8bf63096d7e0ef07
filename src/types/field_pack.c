#include "types/field_pack.h"

#include <endian.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/require.h"

enum { LONG_LENGTH = 0x80 };

/* No secret: a pack is too small for chosen collisions to cost much. */
static uint32_t hash_of(struct bytes name)
{
    return (uint32_t)XXH3_64bits(name.data, name.length);
}

static size_t slot_count(size_t field_count)
{
    return field_count + field_count / 2 + 1;
}

static size_t header_size(size_t field_count)
{
    return 1 + sizeof(uint16_t) * slot_count(field_count);
}

static size_t first_slot(uint32_t hash, size_t slots)
{
    return (uint64_t)hash * slots >> 32;
}

static size_t next_slot(size_t slot, size_t slots)
{
    return slot + 1 == slots ? 0 : slot + 1;
}

static size_t slot_read(const uint8_t *pack, size_t slot)
{
    uint16_t offset;
    memcpy(&offset, pack + 1 + slot * sizeof offset, sizeof offset);
    return le16toh(offset);
}

static void slot_write(uint8_t *pack, size_t slot, size_t offset)
{
    uint16_t stored = htole16((uint16_t)offset);
    memcpy(pack + 1 + slot * sizeof stored, &stored, sizeof stored);
}

static void take_slot(uint8_t *pack, size_t slots, uint32_t hash, size_t offset)
{
    size_t slot = first_slot(hash, slots);
    while (slot_read(pack, slot) != 0)
        slot = next_slot(slot, slots);
    slot_write(pack, slot, offset);
}

static size_t length_size(size_t length)
{
    return length < LONG_LENGTH ? 1 : 2;
}

static size_t length_read(const uint8_t **cursor)
{
    size_t length = *(*cursor)++;
    return length < LONG_LENGTH ? length : (length - LONG_LENGTH) << 8 | *(*cursor)++;
}

static uint8_t *length_write(uint8_t *out, size_t length)
{
    if (length >= LONG_LENGTH)
        *out++ = (uint8_t)(LONG_LENGTH + (length >> 8));
    *out++ = (uint8_t)length;
    return out;
}

static size_t field_size(struct field field)
{
    return length_size(field.name.length) + length_size(field.value.length) + field.name.length +
           field.value.length;
}

static struct field field_read(const uint8_t *cursor)
{
    size_t name_length = length_read(&cursor);
    size_t value_length = length_read(&cursor);
    return (struct field){bytes_of(cursor, name_length), bytes_of(cursor + name_length, value_length)};
}

static uint8_t *field_write(uint8_t *out, struct field field)
{
    out = length_write(length_write(out, field.name.length), field.value.length);
    return bytes_copy(bytes_copy(out, field.name), field.value);
}

size_t field_pack_count(struct bytes pack)
{
    return pack.data[0];
}

bool field_pack_find(struct bytes pack, struct bytes name, struct bytes *value)
{
    size_t slots = slot_count(field_pack_count(pack));
    for (size_t slot = first_slot(hash_of(name), slots);; slot = next_slot(slot, slots)) {
        size_t offset = slot_read(pack.data, slot);
        if (offset == 0)
            return false;
        struct field field = field_read(pack.data + offset);
        if (bytes_equal(field.name, name)) {
            *value = field.value;
            return true;
        }
    }
}

struct bytes field_pack_fields(struct bytes pack)
{
    size_t header = header_size(field_pack_count(pack));
    return bytes_of(pack.data + header, pack.length - header);
}

static bool take_field(struct bytes *fields, struct field *field)
{
    if (fields->length == 0)
        return false;
    *field = field_read(fields->data);
    const uint8_t *next = field->value.data + field->value.length;
    *fields = bytes_of(next, fields->length - (size_t)(next - fields->data));
    return true;
}

static bool starts_with_a_field(struct bytes fields)
{
    uint8_t lengths[4] = {0};
    bytes_copy(lengths, bytes_of(fields.data, MIN(fields.length, sizeof lengths)));
    const uint8_t *cursor = lengths;
    size_t size = length_read(&cursor);
    size += length_read(&cursor);
    return (size_t)(cursor - lengths) + size <= fields.length;
}

/* Valid is what packing its own fields again gives. */
bool field_pack_is_valid(struct bytes pack)
{
    if (pack.length == 0 || field_pack_count(pack) == 0 || pack.length < header_size(field_pack_count(pack)))
        return false;

    struct field_draft draft;
    field_draft_init(&draft, bytes_of(NULL, 0));
    struct field field;
    for (struct bytes fields = field_pack_fields(pack); fields.length > 0;) {
        if (!starts_with_a_field(fields) || !take_field(&fields, &field) || !field_draft_set(&draft, field))
            return false;
    }
    uint8_t repacked[FIELD_PACK_BYTES_MAX];
    field_draft_write(&draft, repacked);
    return bytes_equal(pack, bytes_of(repacked, field_draft_size(&draft)));
}

/* The slot that leads to `name`, or else the free one where it belongs. */
static uint8_t *draft_slot(struct field_draft *draft, struct bytes name, uint32_t hash)
{
    size_t slots = COUNT_OF(draft->slots);
    for (size_t slot = first_slot(hash, slots);; slot = next_slot(slot, slots)) {
        if (draft->slots[slot] == 0)
            return &draft->slots[slot];
        const struct field_draft_entry *entry = &draft->entries[draft->slots[slot] - 1];
        if (entry->hash == hash && !entry->deleted && bytes_equal(entry->field.name, name))
            return &draft->slots[slot];
    }
}

void field_draft_init(struct field_draft *draft, struct bytes pack)
{
    draft->count = draft->field_bytes = draft->used = 0;
    memset(draft->slots, 0, sizeof draft->slots);
    if (pack.length == 0)
        return;
    struct field field;
    for (struct bytes fields = field_pack_fields(pack); take_field(&fields, &field);) {
        bool fits = field_draft_set(draft, field);
        require(fits);
    }
}

bool field_draft_set(struct field_draft *draft, struct field field)
{
    uint32_t hash = hash_of(field.name);
    uint8_t *slot = draft_slot(draft, field.name, hash);
    bool is_new = *slot == 0;
    size_t replaced_bytes = is_new ? 0 : field_size(draft->entries[*slot - 1].field);
    size_t field_bytes = draft->field_bytes - replaced_bytes + field_size(field);
    if (draft->used + is_new > FIELD_PACK_FIELDS_MAX ||
        header_size(draft->count + is_new) + field_bytes > FIELD_PACK_BYTES_MAX)
        return false;

    if (is_new) {
        *slot = (uint8_t)++draft->used;
        draft->count++;
    }
    draft->entries[*slot - 1] = (struct field_draft_entry){.field = field, .hash = hash};
    draft->field_bytes = field_bytes;
    return true;
}

void field_draft_delete(struct field_draft *draft, struct bytes name)
{
    uint8_t slot = *draft_slot(draft, name, hash_of(name));
    if (slot == 0)
        return;
    draft->entries[slot - 1].deleted = true;
    draft->field_bytes -= field_size(draft->entries[slot - 1].field);
    draft->count--;
}

size_t field_draft_size(const struct field_draft *draft)
{
    return header_size(draft->count) + draft->field_bytes;
}

void field_draft_write(const struct field_draft *draft, uint8_t *pack)
{
    size_t slots = slot_count(draft->count);
    memset(pack, 0, header_size(draft->count));
    pack[0] = (uint8_t)draft->count;

    uint8_t *out = pack + header_size(draft->count);
    for (const struct field_draft_entry *entry = draft->entries; entry < draft->entries + draft->used;
         entry++) {
        if (entry->deleted)
            continue;
        take_slot(pack, slots, entry->hash, (size_t)(out - pack));
        out = field_write(out, entry->field);
    }
}

/* The field keeps its slot, so no name is hashed again: only those behind it move. */
static size_t replace_value(struct bytes pack, struct field field, struct bytes old_value, uint8_t *out)
{
    size_t old_size = field_size((struct field){field.name, old_value});
    size_t old_end = (size_t)(old_value.data - pack.data) + old_value.length;
    size_t size = pack.length - old_size + field_size(field);
    if (size > FIELD_PACK_BYTES_MAX)
        return 0;
    uint8_t *next = bytes_copy(out, bytes_of(pack.data, old_end - old_size));
    bytes_copy(field_write(next, field), bytes_of(pack.data + old_end, pack.length - old_end));

    for (size_t slot = 0; size != pack.length && slot < slot_count(field_pack_count(pack)); slot++) {
        size_t offset = slot_read(pack.data, slot);
        slot_write(out, slot, offset < old_end ? offset : offset + size - pack.length);
    }
    return size;
}

/* For a pack whose fields are in place already. */
HOT_LOOP static void write_header(uint8_t *pack, size_t size, size_t count)
{
    size_t slots = slot_count(count);
    memset(pack, 0, header_size(count));
    pack[0] = (uint8_t)count;
    for (size_t offset = header_size(count); offset < size;) {
        struct field field = field_read(pack + offset);
        take_slot(pack, slots, hash_of(field.name), offset);
        offset = (size_t)(field.value.data - pack) + field.value.length;
    }
}

size_t field_pack_with(struct bytes pack, struct field field, uint8_t out[static FIELD_PACK_BYTES_MAX])
{
    struct bytes old_value;
    if (pack.length && field_pack_find(pack, field.name, &old_value))
        return replace_value(pack, field, old_value, out);
    struct bytes fields = pack.length ? field_pack_fields(pack) : pack;
    size_t count = pack.length ? field_pack_count(pack) + 1 : 1;
    size_t size = header_size(count) + fields.length + field_size(field);
    if (count > FIELD_PACK_FIELDS_MAX || size > FIELD_PACK_BYTES_MAX)
        return 0;
    field_write(bytes_copy(out + header_size(count), fields), field);
    write_header(out, size, count);
    return size;
}

size_t field_pack_without(struct bytes pack, struct bytes name, uint8_t out[static FIELD_PACK_BYTES_MAX])
{
    struct bytes value, fields = field_pack_fields(pack);
    if (!field_pack_find(pack, name, &value))
        return pack_splice(pack, 0, 0, 0, out);
    size_t count = field_pack_count(pack) - 1, removed = field_size((struct field){name, value});
    if (count == 0)
        return 0;
    size_t offset = (size_t)(value.data - fields.data) + value.length - removed;
    size_t size = header_size(count) + pack_splice(fields, offset, removed, 0, out + header_size(count));
    write_header(out, size, count);
    return size;
}

static void visit_fields(struct bytes pack, size_t index, size_t count, field_visitor *visit, void *context)
{
    struct bytes fields = field_pack_fields(pack);
    struct field field;
    for (size_t i = 0; i < index + count && take_field(&fields, &field); i++)
        if (i >= index)
            visit(context, field);
}

const struct pack_form FIELD_PACK = {field_pack_is_valid, field_pack_count, field_pack_find,
                                     visit_fields,        field_pack_with,  field_pack_without};
