#include "blocks/resp/hash_edit.h"

#include "blocks/ldm/ldm.h"
#include "blocks/resp/deadlines.h"
#include "disk/record.h"

/* What a row of changes to fields needs at most. */
struct need {
    size_t added_bytes, logged_bytes, changes;
};

static void add_change(struct need *need, const struct access *access, size_t field_bytes)
{
    need->logged_bytes += access->key.length + field_bytes;
    need->changes++;
}

static struct need need_to_set(const struct access *access, struct bytes pairs)
{
    struct need need = {0};
    while (pairs.length > 0) {
        struct field field = hash_edit_take_field(&pairs);
        need.added_bytes += arena_block_size(row_size_for(field.name.length, field.value.length, false));
        add_change(&need, access, field.name.length + field.value.length);
    }
    return need;
}

static struct need need_to_delete(const struct access *access, struct bytes names)
{
    struct need need = {0};
    for (struct bytes name; resp_arguments_next(&names, &name);)
        add_change(&need, access, name.length);
    return need;
}

/* With room for one more change, which makes or deletes the key. */
static int reserve(struct access *access, struct need need)
{
    add_change(&need, access, 0);
    return access_reserve(access, need.added_bytes, need.logged_bytes, need.changes);
}

static bool logs_less_whole(size_t pack_bytes, struct need need)
{
    return pack_bytes <= need.logged_bytes + need.changes * RECORD_OVERHEAD_BYTES_MAX;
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

/* As a commit, so that no query thread sees a pack with only some of the fields. */
static void set_reserved(struct access *access, struct bytes pairs)
{
    uint64_t pinned_epoch = ldm_begin_commit(access->ldm);
    while (pairs.length > 0)
        require(hash_edit_set(access, hash_edit_take_field(&pairs)) == BATON_OK);
    ldm_end_commit(access->ldm, pinned_epoch);
}

static void delete_reserved(struct access *access, struct bytes names)
{
    uint64_t pinned_epoch = ldm_begin_commit(access->ldm);
    for (struct bytes name, value; resp_arguments_next(&names, &name);) {
        if (!hash_find(access->row, name, &value))
            continue;
        struct change change = {.type = CHANGE_DELETE_PART, .kind = ROW_HASH, .part = name};
        bool is_last = hash_count(access->row) == 1;
        require((is_last ? access_delete(access) : access_change(access, &change)) == BATON_OK);
    }
    ldm_end_commit(access->ldm, pinned_epoch);
}

int hash_edit_put_large(struct access *access, struct bytes pairs, int64_t deadline_ms)
{
    int status = reserve(access, need_to_set(access, pairs));
    if (status != BATON_OK)
        return status;
    require(access_change(access, &(struct change){CHANGE_PUT, ROW_HASH, .is_large = true,
                                                   .deadline_ms = deadline_ms}) == BATON_OK);
    set_reserved(access, pairs);
    return BATON_OK;
}

int hash_edit_set_all(struct access *access, struct bytes pairs)
{
    struct field_draft draft;
    if (!access->row)
        return draft_takes(&draft, bytes_of(NULL, 0), pairs)
                   ? put_draft(access, &draft)
                   : hash_edit_put_large(access, pairs, NO_DEADLINE);
    struct need need = need_to_set(access, pairs);
    if (need.changes == 1)
        return hash_edit_set(access, hash_edit_take_field(&pairs));
    if (!access->row->is_large && logs_less_whole(access->row->value_length, need) &&
        draft_takes(&draft, row_value(access->row), pairs) && logs_less_whole(field_draft_size(&draft), need))
        return put_draft(access, &draft);

    int status = reserve(access, need);
    if (status == BATON_OK)
        set_reserved(access, pairs);
    return status;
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
    struct need need = need_to_delete(access, names);
    bool is_put_whole = !access->row->is_large && logs_less_whole(access->row->value_length, need);
    int status = reserve(access, need);
    if (status != BATON_OK)
        return status;
    if (is_put_whole)
        return put_pack_without(access, names);
    delete_reserved(access, names);
    return BATON_OK;
}
