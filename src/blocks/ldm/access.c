#include "blocks/ldm/access.h"

#include <baton/wire.h>

#include "blocks/durable/redo.h"
#include "blocks/ldm/ldm.h"

OFF_PATH bool access_refer_to_value(struct access *access, struct buffer *reply)
{
    if (!access->ldm || !outbox_takes_reference(&access->ldm->outbox, reply) ||
        access->row->value_length == 0)
        return false;
    outbox_append_reference(&access->ldm->outbox, large_block_hold(access->row), row_value(access->row));
    return true;
}

static bool is_logged(const struct access *access)
{
    return access->ldm->redo && !access->cursor.fragment->is_temporary;
}

/* Before the change, so that a query thread that sees it sees its epoch too. */
static void note_epoch(struct access *access)
{
    struct counter *written_epoch = &access->cursor.partition->stamps.latest;
    if (counter_get(written_epoch) < access->epoch)
        counter_set(written_epoch, access->epoch);
}

static int check_redo(const struct access *access, size_t bytes, size_t change_count, bool only_frees)
{
    if (access->has_room || !is_logged(access))
        return BATON_OK;
    return redo_check(access->ldm->redo, bytes, change_count, only_frees);
}

int access_reserve(struct access *access, size_t added_bytes, size_t logged_bytes, size_t change_count)
{
    if (!access->has_room && added_bytes && !arena_has_room(&access->cursor.partition->arena, added_bytes))
        return BATON_DATA_MEMORY_FULL;
    int status = check_redo(access, logged_bytes, change_count, added_bytes == 0);
    access->has_room = status == BATON_OK;
    return status;
}

OFF_PATH static int keep_for_commit(struct access *access, const struct change *change)
{
    require(change->type == CHANGE_PUT || change->type == CHANGE_DELETE);
    struct row *row = NULL;
    if (change->type == CHANGE_PUT && !(row = row_cursor_build(&access->cursor, change, access->has_room)))
        return BATON_DATA_MEMORY_FULL;
    if (access->lock->pending)
        partition_discard_row(access->cursor.partition, access->lock->pending);
    access->lock->has_pending = true;
    access->row = access->lock->pending = row;
    return BATON_OK;
}

HOT_LOOP int access_change(struct access *access, struct change *change)
{
    change->key = access->key;
    if (unlikely(change->number + change->value.length > BATON_VALUE_BYTES_MAX))
        return BATON_TOO_LARGE;
    if (unlikely(access->lock))
        return keep_for_commit(access, change);

    bool only_frees = change->type == CHANGE_DELETE || change->type == CHANGE_DELETE_PART;
    int status =
        check_redo(access, change->key.length + change->part.length + change->value.length, 1, only_frees);
    if (unlikely(status != BATON_OK))
        return status;
    if (is_logged(access))
        note_epoch(access);
    if (unlikely(!row_cursor_apply(&access->cursor, change, access->has_room)))
        return BATON_DATA_MEMORY_FULL;
    access->row = access->cursor.row;
    access->ldm->has_written = true;

    if (is_logged(access)) {
        /* The value may have lain in the row that is gone now. */
        if (change->type == CHANGE_PUT && !change->is_large)
            change->value = row_value(access->row);
        redo_log(access->ldm->redo, access->epoch, access->cursor.partition, access->cursor.fragment->table,
                 change);
    }
    return BATON_OK;
}

void access_install(struct access *access, struct row *row)
{
    if (is_logged(access)) {
        uint32_t table = access->cursor.fragment->table;
        struct change change =
            row ? change_of_row(row) : (struct change){.type = CHANGE_DELETE, .key = access->key};
        note_epoch(access);
        redo_log(access->ldm->redo, access->epoch, access->cursor.partition, table, &change);
    }
    row_cursor_install(&access->cursor, row);
    access->ldm->has_written = true;
}

void access_watch(struct access *access, struct watch *watch)
{
    watches_add(&access->cursor.partition->watches, watch, access->row != NULL);
    /* Only upkeep frees a watch whose key never changes. */
    access->ldm->has_written = true;
}

void access_empty_kv(struct access *access)
{
    note_epoch(access);
    partition_empty_database(access->cursor.partition, 0, access->cursor.partition->generations[0] + 1);
    if (is_logged(access))
        redo_log_emptying(access->ldm->redo, access->epoch, access->cursor.partition);
    upkeep_hurry(access->ldm);
}
