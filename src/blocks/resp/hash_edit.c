#include "blocks/resp/hash_edit.h"

#include "blocks/resp/deadlines.h"

/* The fields that one command sets, and never none. */
struct fields {
    struct field first;
    struct bytes more;
};

/* What a row of changes needs at most. */
struct need {
    size_t added_bytes, field_bytes, changes;
};

static const struct bytes NO_PACK;

static bool is_large(const struct access *access)
{
    return access->row && access->row->kind == ROW_LARGE_MAP;
}

static struct bytes present_pack(const struct access *access)
{
    return access->row ? row_value(access->row) : NO_PACK;
}

static bool advance(struct fields *fields)
{
    if (fields->more.length == 0)
        return false;
    fields->first = hash_edit_take_field(&fields->more);
    return true;
}

static struct fields fields_of(struct bytes pairs)
{
    struct field first = hash_edit_take_field(&pairs);
    return (struct fields){first, pairs};
}

static void add_need(struct need *need, struct field field)
{
    need->added_bytes += arena_block_size(row_size_for(field.name.length, field.value.length, false));
    need->field_bytes += field.name.length + field.value.length;
    need->changes++;
}

static int reserve(struct access *access, struct need need)
{
    return access_reserve(access, need.added_bytes, need.field_bytes + need.changes * access->key.length,
                          need.changes);
}

static int reserve_with(struct access *access, struct need need, struct fields fields)
{
    do
        add_need(&need, fields.first);
    while (advance(&fields));
    return reserve(access, need);
}

static int set_in_large(struct access *access, struct field field)
{
    return access_change(
        access, &(struct change){.type = CHANGE_SET_FIELD, .field = field.name, .value = field.value});
}

static void set_reserved(struct access *access, struct fields fields)
{
    do
        require(set_in_large(access, fields.first) == BATON_OK);
    while (advance(&fields));
}

/* The new map holds the fields of `pack`, which must not lie in the row, and then `fields`. */
static int put_large(struct access *access, struct bytes pack, struct fields fields, int64_t deadline_ms)
{
    struct bytes packed = pack.length ? field_pack_fields(pack) : NO_PACK;
    struct need need = {.added_bytes = access->key.length + sizeof(struct large_map), .changes = 1};
    struct field field;
    for (struct bytes rest = packed; field_pack_next(&rest, &field);)
        add_need(&need, field);
    int status = reserve_with(access, need, fields);
    if (status != BATON_OK)
        return status;

    require(access_put(access, ROW_LARGE_MAP, bytes_of(NULL, 0), deadline_ms) == BATON_OK);
    while (field_pack_next(&packed, &field))
        require(set_in_large(access, field) == BATON_OK);
    set_reserved(access, fields);
    return BATON_OK;
}

static int put_draft(struct access *access, const struct field_draft *draft)
{
    uint8_t pack[FIELD_PACK_BYTES_MAX];
    field_draft_write(draft, pack);
    return access_put(access, ROW_PACKED_MAP, bytes_of(pack, field_draft_size(draft)),
                      deadlines_present(access));
}

static bool draft_takes(struct field_draft *draft, struct fields fields)
{
    while (field_draft_set(draft, fields.first))
        if (!advance(&fields))
            return true;
    return false;
}

static int set_in_pack(struct access *access, struct fields fields)
{
    struct bytes pack = present_pack(access), old_value;
    uint8_t copy[FIELD_PACK_BYTES_MAX];

    /* A value that keeps its length, as a counter mostly does, moves no other field. */
    if (fields.more.length == 0 && field_map_find(access->row, fields.first.name, &old_value) &&
        old_value.length == fields.first.value.length) {
        bytes_copy(copy, pack);
        bytes_copy(copy + (old_value.data - pack.data), fields.first.value);
        return access_put(access, ROW_PACKED_MAP, bytes_of(copy, pack.length), deadlines_present(access));
    }

    struct field_draft draft;
    field_draft_init(&draft, pack);
    if (draft_takes(&draft, fields))
        return put_draft(access, &draft);
    bytes_copy(copy, pack);
    return put_large(access, bytes_of(copy, pack.length), fields, deadlines_present(access));
}

static int set_fields(struct access *access, struct fields fields)
{
    if (!is_large(access))
        return set_in_pack(access, fields);
    if (fields.more.length == 0)
        return set_in_large(access, fields.first);
    int status = reserve_with(access, (struct need){0}, fields);
    if (status == BATON_OK)
        set_reserved(access, fields);
    return status;
}

int hash_edit_set(struct access *access, struct field field)
{
    return set_fields(access, (struct fields){.first = field});
}

int hash_edit_set_all(struct access *access, struct bytes pairs)
{
    return set_fields(access, fields_of(pairs));
}

int hash_edit_put_large(struct access *access, struct bytes pairs, int64_t deadline_ms)
{
    return put_large(access, NO_PACK, fields_of(pairs), deadline_ms);
}

static int delete_from_pack(struct access *access, struct bytes names)
{
    struct field_draft draft;
    field_draft_init(&draft, present_pack(access));
    for (struct bytes name; resp_arguments_next(&names, &name);)
        field_draft_delete(&draft, name);
    if (draft.count == field_map_count(access->row))
        return BATON_OK;
    if (draft.count == 0)
        return access_delete(access);

    /* The reservation says that this PUT makes room, so that a full node takes it. */
    int status = reserve(access, (struct need){.field_bytes = field_draft_size(&draft), .changes = 1});
    return status == BATON_OK ? put_draft(access, &draft) : status;
}

static int delete_from_large(struct access *access, struct bytes names)
{
    struct need need = {.changes = 1};
    struct bytes name, value;
    for (struct bytes rest = names; resp_arguments_next(&rest, &name); need.changes++)
        need.field_bytes += name.length;
    int status = reserve(access, need);
    if (status != BATON_OK)
        return status;

    while (resp_arguments_next(&names, &name))
        if (field_map_find(access->row, name, &value))
            require(access_change(access, &(struct change){.type = CHANGE_DELETE_FIELD, .field = name}) ==
                    BATON_OK);
    return field_map_count(access->row) == 0 ? access_delete(access) : BATON_OK;
}

int hash_edit_delete(struct access *access, struct bytes names)
{
    return is_large(access) ? delete_from_large(access, names) : delete_from_pack(access, names);
}
