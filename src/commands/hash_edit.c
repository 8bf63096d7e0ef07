#include "commands/hash_edit.h"

#include "base/progress.h"
#include "commands/deadlines.h"
#include "protocol/resp_reply.h"

bool hash_edit_check_names(struct bytes list, enum name_places places, struct buffer *reply)
{
    struct bytes argument;
    for (size_t i = 0; resp_arguments_next(&list, &argument); i++) {
        if (argument.length > BATON_KEY_BYTES_MAX &&
            (places == NAMES_ALONE || i % 2 == (places == NAMES_AFTER_SCORES))) {
            reply_error(reply, "ERR %s is longer than %d KiB",
                        places == NAMES_BEFORE_VALUES ? "field name" : "member", BATON_KEY_BYTES_MAX >> 10);
            return false;
        }
    }
    return true;
}

static int put_part(struct access *access, struct field field)
{
    return access_change(access, &(struct change){.type = CHANGE_PUT_PART,
                                                  .kind = access->row->kind,
                                                  .part = field.name,
                                                  .value = field.value});
}

void hash_edit_start(struct access *access, enum row_kind kind, struct field field)
{
    uint8_t pack[FIELD_PACK_BYTES_MAX];
    size_t size = PACK_FORMS[kind]->with(bytes_of(NULL, 0), field, pack);
    int status = access_change(
        access, &(struct change){CHANGE_PUT, kind, .is_large = size == 0, .value = bytes_of(pack, size)});
    require(status == BATON_OK && (size > 0 || put_part(access, field) == BATON_OK));
}

void hash_edit_put(struct access *access, enum row_kind kind, struct field field)
{
    if (access->row)
        require(put_part(access, field) == BATON_OK);
    else
        hash_edit_start(access, kind, field);
}

/* What changes to single fields would come to. */
struct need {
    size_t added_bytes, logged_bytes;
};

static size_t memory_for(struct field field)
{
    return arena_block_size(row_size_for(field.name.length, field.value.length, false));
}

static struct need need_to_set(struct bytes pairs)
{
    struct need need = {0};
    while (pairs.length > 0) {
        struct field field = hash_edit_take_field(&pairs);
        need.added_bytes += memory_for(field);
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
    if (access->row)
        return put_part(access, field);
    uint8_t pack[FIELD_PACK_BYTES_MAX];
    size_t size = field_pack_with(bytes_of(NULL, 0), field, pack);
    if (size > 0)
        return access_put(access, ROW_HASH, bytes_of(pack, size), NO_DEADLINE);
    int status = access_begin_changes(access, memory_for(field));
    if (status == BATON_OK) {
        hash_edit_start(access, ROW_HASH, field);
        access_end_changes(access);
    }
    return status;
}

/* Makes the key first, as a large hash, if it is absent. */
static int set_one_by_one(struct access *access, struct bytes pairs, struct need need)
{
    int status = access_begin_changes(access, need.added_bytes);
    if (status != BATON_OK)
        return status;
    if (!access->row)
        status = access_change(access, &(struct change){CHANGE_PUT, ROW_HASH, .is_large = true});
    for (; pairs.length > 0 && status == BATON_OK; progress_show())
        status = put_part(access, hash_edit_take_field(&pairs));
    require(status == BATON_OK);
    access_end_changes(access);
    return BATON_OK;
}

int hash_edit_set_all(struct access *access, struct bytes pairs)
{
    struct bytes rest = pairs;
    struct field first = hash_edit_take_field(&rest);
    if (rest.length == 0)
        return hash_edit_set(access, first);
    struct field_draft draft;
    if (!access->row)
        return draft_takes(&draft, bytes_of(NULL, 0), pairs)
                   ? put_draft(access, &draft)
                   : set_one_by_one(access, pairs, need_to_set(pairs));

    struct need need = need_to_set(pairs);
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
    if (access->row->kind == ROW_HASH && !access->row->is_large &&
        access->row->value_length <= logged_to_delete(names))
        return put_pack_without(access, names);

    int status = access_begin_changes(access, 0);
    for (struct bytes name, value; status == BATON_OK && access->row && resp_arguments_next(&names, &name);
         progress_show()) {
        struct change change = {.type = CHANGE_DELETE_PART, .kind = access->row->kind, .part = name};
        if (hash_find(access->row, name, &value))
            status = hash_count(access->row) == 1 ? access_delete(access) : access_change(access, &change);
    }
    require(status == BATON_OK);
    access_end_changes(access);
    return BATON_OK;
}
