#include "commands/hash_edit.h"

#include "commands/deadlines.h"

/* What changes to single fields would come to. */
struct need {
    size_t added_bytes, logged_bytes, changes;
};

static struct need need_to_set(struct bytes pairs)
{
    struct need need = {0};
    for (; pairs.length > 0; need.changes++) {
        struct field field = hash_edit_take_field(&pairs);
        need.added_bytes += arena_block_size(row_size_for(field.name.length, field.value.length, false));
        need.logged_bytes += RECORD_HEADER_BYTES + field.name.length + field.value.length;
    }
    return need;
}

static size_t logged_to_delete(struct bytes names)
{
    size_t bytes = 0;
    for (struct bytes name; resp_arguments_next(&names, &name);)
        bytes += RECORD_HEADER_BYTES + name.length;
    return bytes;
}

static int put_draft(struct access *access, const struct field_draft *draft)
{
    uint8_t pack[FIELD_PACK_BYTES_MAX];
    field_draft_write(draft, pack);
    return access_put(access, ROW_HASH, bytes_of(pack, field_draft_size(draft)), deadlines_present(access));
}

static bool draft_takes(struct field_draft *draft, struct bytes pack, struct bytes pairs)
{
    field_draft_init(draft, pack);
    while (pairs.length > 0)
        if (!field_draft_set(draft, hash_edit_take_field(&pairs)))
            return false;
    return true;
}

int hash_edit_set(struct access *access, struct field field)
{
    return access_change(
        access, &(struct change){
                    .type = CHANGE_PUT_PART, .kind = ROW_HASH, .part = field.name, .value = field.value});
}

/* Makes the key first, as a large hash, if it is absent. */
static int set_one_by_one(struct access *access, struct bytes pairs, struct need need)
{
    int status = access_begin_changes(access, need.added_bytes);
    if (status != BATON_OK)
        return status;
    if (!access->row)
        status = access_change(access, &(struct change){CHANGE_PUT, ROW_HASH, .is_large = true});
    while (pairs.length > 0 && status == BATON_OK)
        status = hash_edit_set(access, hash_edit_take_field(&pairs));
    require(status == BATON_OK);
    access_end_changes(access);
    return BATON_OK;
}

int hash_edit_set_all(struct access *access, struct bytes pairs)
{
    struct field_draft draft;
    if (!access->row)
        return draft_takes(&draft, bytes_of(NULL, 0), pairs)
                   ? put_draft(access, &draft)
                   : set_one_by_one(access, pairs, need_to_set(pairs));

    struct need need = need_to_set(pairs);
    if (need.changes == 1)
        return hash_edit_set(access, hash_edit_take_field(&pairs));
    if (!access->row->is_large && access->row->value_length <= need.logged_bytes &&
        draft_takes(&draft, row_value(access->row), pairs) && field_draft_size(&draft) <= need.logged_bytes)
        return put_draft(access, &draft);
    return set_one_by_one(access, pairs, need);
}

static int put_pack_without(struct access *access, struct bytes names)
{
    struct field_draft draft;
    field_draft_init(&draft, row_value(access->row));
    for (struct bytes name; resp_arguments_next(&names, &name);)
        field_draft_delete(&draft, name);
    if (draft.count == hash_count(access->row))
        return BATON_OK;
    return draft.count == 0 ? access_delete(access) : put_draft(access, &draft);
}

int hash_edit_delete(struct access *access, struct bytes names)
{
    if (!access->row)
        return BATON_OK;
    if (!access->row->is_large && access->row->value_length <= logged_to_delete(names))
        return put_pack_without(access, names);

    int status = access_begin_changes(access, 0);
    for (struct bytes name, value; status == BATON_OK && resp_arguments_next(&names, &name);) {
        struct change change = {.type = CHANGE_DELETE_PART, .kind = ROW_HASH, .part = name};
        if (hash_find(access->row, name, &value))
            status = hash_count(access->row) == 1 ? access_delete(access) : access_change(access, &change);
    }
    require(status == BATON_OK);
    access_end_changes(access);
    return BATON_OK;
}
