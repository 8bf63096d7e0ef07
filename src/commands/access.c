#include "commands/access.h"

#include <baton/wire.h>

#include "base/progress.h"
#include "commands/index_reserve.h"
#include "store/large_block.h"
#include "tables/table_fragment.h"

enum { RENAME_SLICE_BYTES = 256 * KIB };

/* NULL unless its changes are logged. */
static struct redo *redo_of(const struct access *access)
{
    return access->cursor.fragment->is_temporary ? NULL : access->cursor.partition->redo;
}

static void log_change(const struct access *access, struct redo *redo, const struct change *change)
{
    redo_log(redo, access->cursor.partition, access->cursor.fragment->table, change);
}

/* Whoever has seen the key gone must never see it again, even if the clock goes back. So the delete is
 * logged, and the reply waits for it. Without room for that, the row stays for a later try. */
OFF_PATH void access_expire(struct access *access)
{
    struct row_cursor *cursor = &access->cursor;
    struct key_name name = access_name(access);
    if (keyspace_log_expiry(access->keyspace, cursor->partition, &name, REDO_FOR_FREEING))
        row_cursor_install(cursor, NULL);
    access->row = NULL;
}

void access_glance_at_key(struct access *access, struct keyspace *keyspace, unsigned database,
                          struct bytes key)
{
    struct key_name name = store_name_in_database(keyspace->store, database, key);
    access_open(access, keyspace, &name);
    access_close(access);
}

void access_open_key(struct access *access, struct keyspace *keyspace, unsigned database, struct bytes key)
{
    access_glance_at_key(access, keyspace, database, key);
    access_touch(access);
}

static void announce_new(struct access *access)
{
    access_touch(access);
    access_announce(access, EVENT_NEW_KEY, "new");
}

void access_enter_transaction(struct access *access, struct lock *lock)
{
    access->lock = lock;
    if (lock->has_pending)
        access->row = lock->pending;
    if (access_finds_expired(access))
        access->row = NULL;
}

OFF_PATH bool access_refer_to_value(struct access *access, struct buffer *reply)
{
    struct keyspace *keyspace = access->keyspace;
    if (!keyspace->may_refer || keyspace->is_admitted || keyspace->reference.row ||
        access->row->value_length == 0)
        return false;
    keyspace->reference =
        (struct value_reference){large_block_hold(access->row), row_value(access->row), reply->length};
    return true;
}

OFF_PATH static int keep_for_commit(struct access *access, const struct change *change)
{
    require(change->type == CHANGE_PUT || change->type == CHANGE_DELETE);
    struct row *row = NULL;
    if (change->type == CHANGE_PUT && !(row = row_cursor_build(&access->cursor, change, false)))
        return BATON_DATA_MEMORY_FULL;
    if (row && !index_reserve_take(access->lock, &access->cursor, row)) {
        partition_discard_row(access->cursor.partition, row);
        return BATON_DATA_MEMORY_FULL;
    }
    struct lock *lock = access->lock;
    require(!lock->has_earlier);
    lock->had_pending = lock->has_pending;
    lock->earlier = lock->pending;
    lock->has_earlier = lock->has_pending = true;
    access->row = lock->pending = row;
    return BATON_OK;
}

/* For a row of a typed table, whose size recv could not know. */
static int claim_for_change(struct redo *redo, const struct change *change)
{
    size_t bytes = RECORD_HEADER_BYTES + change->key.length + change->part.length + change->value.length;
    if (bytes > redo->space->transaction_bytes_max)
        return BATON_REDO_TOO_LARGE;
    return redo_claim(redo, bytes + REDO_CHANGE_OVERHEAD_BYTES,
                      change->type == CHANGE_DELETE ? REDO_FOR_FREEING : REDO_FOR_DATA);
}

HOT_LOOP int access_change(struct access *access, struct change *change)
{
    change->key = access->key;
    if (unlikely(change->value.length > BATON_VALUE_BYTES_MAX))
        return BATON_TOO_LARGE;
    access->keyspace->has_written = true;
    if (unlikely(access->lock))
        return keep_for_commit(access, change);

    struct redo *redo = redo_of(access);
    if (redo && !access->has_redo) {
        int status = claim_for_change(access->keyspace->redo, change);
        if (unlikely(status != BATON_OK))
            return status;
        if (access->cursor.fragment->typed)
            keyspace_log_order(access->keyspace, redo);
    }
    if (redo)
        redo_stamp(redo, access->cursor.partition, access->cursor.hash);
    if (unlikely(!row_cursor_apply(&access->cursor, change, access->has_memory)))
        return BATON_DATA_MEMORY_FULL;
    bool is_new = !access->row;
    access->row = access->cursor.row;
    if (is_new && access->row)
        announce_new(access);

    if (redo) {
        /* The value may have lain in the row that is gone now. */
        if (access->row && change->type == CHANGE_PUT && !change->is_large)
            change->value = row_value(access->row);
        log_change(access, redo, change);
    }
    return BATON_OK;
}

int access_begin_changes(struct access *access, size_t added_bytes)
{
    require(access->has_redo || !redo_of(access));
    if (!access->has_memory && added_bytes && !partition_make_room(access->cursor.partition, added_bytes))
        return BATON_DATA_MEMORY_FULL;
    access->has_memory = true;
    write_fence_raise(access->keyspace->fence);
    return BATON_OK;
}

void access_end_changes(struct access *access)
{
    write_fence_lower(access->keyspace->fence);
}

size_t access_rename_bytes(const struct row *row, struct bytes target_key)
{
    struct body_size size = types_measure(row);
    return RECORD_OVERHEAD_BYTES_MAX + target_key.length + size.bytes +
           size.parts * (RECORD_HEADER_BYTES + RECORD_NUMBER_BYTES);
}

static void log_part(void *context, struct change *part)
{
    const struct access *access = context;
    part->key = access->key;
    log_change(access, redo_of(access), part);
}

/* A running checkpoint may have passed the new key already, and not yet reached the old one, so the whole
 * value must be in the redo. */
static void log_whole(struct access *access, struct redo *redo)
{
    struct change put = change_of_row(access->row);
    log_change(access, redo, &put);
    for (uint64_t position = 0; put.is_large && position != ROW_SLICES_END; progress_show())
        position = ROW_TYPES[put.kind]->copy_slice(row_body(access->row), position, RENAME_SLICE_BYTES,
                                                   log_part, access);
}

int access_rename(struct access *source, struct access *target)
{
    struct redo *source_redo = redo_of(source), *target_redo = redo_of(target);
    if (target_redo) {
        int status = keyspace_claim_redo(target->keyspace, target->cursor.partition,
                                         access_rename_bytes(source->row, target->key), REDO_FOR_DATA);
        if (status != BATON_OK)
            return status;
        redo_stamp(source_redo, source->cursor.partition, source->cursor.hash);
        redo_stamp(target_redo, target->cursor.partition, target->cursor.hash);
    }
    target->keyspace->was_heavy |= large_block_is_for(row_size(source->row));
    row_cursor_rename(&source->cursor, &target->cursor, target->key);
    announce_new(target);
    source->row = NULL;
    target->row = target->cursor.row;
    target->keyspace->has_written = true;
    if (target_redo) {
        log_change(source, source_redo, &(struct change){.type = CHANGE_DELETE, .key = source->key});
        log_whole(target, target_redo);
    }
    return BATON_OK;
}

static void put_copy(void *target, struct change *change)
{
    int status = access_change(target, change);
    require(status == BATON_OK);
}

int access_copy(const struct row *row, struct access *target)
{
    int status =
        access_claim(target, (struct growth){types_memory_bytes(row), access_rename_bytes(row, target->key)});
    if (status != BATON_OK)
        return status;
    /* As after a RENAME, the key counts as new even if it held something. */
    if (target->row)
        access_announce(target, EVENT_NEW_KEY, "new");
    struct change put = change_of_row(row);
    put_copy(target, &put);
    for (uint64_t position = 0; row->is_large && position != ROW_SLICES_END; progress_show())
        position =
            ROW_TYPES[row->kind]->copy_slice(row_body(row), position, RENAME_SLICE_BYTES, put_copy, target);
    return BATON_OK;
}

bool access_leave_blank(struct access *access)
{
    struct fragment *fragment = table_fragment_add(access->cursor.partition, access->cursor.fragment, false);
    if (fragment)
        access->cursor.fragment = fragment;
    return fragment;
}

void access_install(struct access *access, struct row *row)
{
    bool was_present = access->cursor.row;
    struct redo *redo = redo_of(access);
    if (redo && (row || was_present)) {
        if (access->cursor.fragment->typed)
            keyspace_log_order(access->keyspace, redo);
        struct change change =
            row ? change_of_row(row) : (struct change){.type = CHANGE_DELETE, .key = access->key};
        redo_stamp(redo, access->cursor.partition, access->cursor.hash);
        log_change(access, redo, &change);
    }
    row_cursor_install(&access->cursor, row);
    if (row && !was_present)
        announce_new(access);
    if (row || was_present)
        access_announce(access, row ? EVENT_STRING : EVENT_GENERIC, row ? "set" : "del");
    access->keyspace->has_written = true;
}
