/* One key of the keyspace, opened: what a command sees of it, and its only way to change it. Behind these
 * calls are deadlines, redo, the limits, and a transaction's uncommitted version.
 *
 * An access holds a place in the hash index, which goes stale when another key is opened or changed;
 * access_refresh() finds it again. It is for the thread that may work on the key's partition. A query thread
 * may only read, after access_peek(). */
#pragma once

#include <baton/status.h>

#include "commands/command.h"
#include "commands/keyspace.h"
#include "store/locks.h"
#include "store/row_cursor.h"
#include "types/types.h"

struct access {
    /* As this command must see it: NULL if it is absent or expired. It follows each change. */
    const struct row *row;
    struct bytes key;
    struct row_cursor cursor; /* its `partition` and `fragment` are for commands to read */
    struct keyspace *keyspace;
    struct lock *lock; /* in a transaction: where its changes wait for the commit */
    bool has_memory;   /* so no change is refused for lack of it */
    bool has_redo;     /* its changes are claimed for already */
};

void access_expire(struct access *access);

static inline bool access_find(struct access *access, struct keyspace *keyspace, const struct key_name *name,
                               struct fragment *(*fragment_in)(struct partition *partition, uint32_t table))
{
    struct partition *partition = store_partition(keyspace->store, name->hash);
    struct fragment *fragment = fragment_in(partition, name->table);
    access->key = name->key;
    access->keyspace = keyspace;
    access->lock = NULL;
    access->has_memory = access->has_redo = keyspace->is_admitted;
    access->cursor.partition = partition;
    access->cursor.hash = name->hash;
    if (unlikely(!fragment))
        return false;
    row_cursor_seek(&access->cursor, partition, fragment, name->hash, name->key);
    access->row = access->cursor.row;
    return true;
}

/* Finds the row, as it stands in the index. False if there is no table in that id's slot. */
static inline bool access_locate(struct access *access, struct keyspace *keyspace,
                                 const struct key_name *name)
{
    return access_find(access, keyspace, name, partition_use_fragment);
}

static inline struct fragment *access_existing_fragment(struct partition *partition, uint32_t table)
{
    return partition_fragment_in_slot(partition, table);
}

/* The same for a query thread, which gets false for a database that is not in use too. */
static inline bool access_peek(struct access *access, struct keyspace *keyspace, const struct key_name *name)
{
    return access_find(access, keyspace, name, access_existing_fragment);
}

static inline bool access_finds_expired(const struct access *access)
{
    return access->row && unlikely(access->row->has_deadline) &&
           row_is_expired(access->row, keyspace_now_ms(access->keyspace));
}

/* Finds the row like access_locate(), and deletes it if it has expired. */
static inline bool access_open(struct access *access, struct keyspace *keyspace, const struct key_name *name)
{
    if (unlikely(!access_locate(access, keyspace, name)))
        return false;
    if (unlikely(access_finds_expired(access)))
        access_expire(access);
    return true;
}

/* Before a change, if other keys were opened or changed since this one was. */
static inline void access_refresh(struct access *access)
{
    struct row_cursor *cursor = &access->cursor;
    row_cursor_seek(cursor, cursor->partition, cursor->fragment, cursor->hash, access->key);
}

/* A reply waits until the key's last write, this command's too, is on disk. */
static inline uint64_t access_awaited_epoch(const struct access *access)
{
    return write_stamps_awaited(&access->cursor.partition->stamps, access->cursor.hash,
                                access->keyspace->durable_epoch);
}

/* Notes that for a reply about several keys. */
static inline void access_close(const struct access *access)
{
    access->keyspace->awaited_epoch = MAX(access->keyspace->awaited_epoch, access_awaited_epoch(access));
}

/* For a command on several keys: opens one of them. Any other access must be refreshed before it changes
 * something, but its `row` stays valid for as long as that key is not changed. */
void access_open_key(struct access *access, struct keyspace *keyspace, unsigned database, struct bytes key);
/* The same, but the key does not count as used. */
void access_glance_at_key(struct access *access, struct keyspace *keyspace, unsigned database,
                          struct bytes key);

/* For a holder of the key's exclusive lock: from here on it sees its own version, and changes only that,
 * once. The version before the change stays on the lock as `earlier`, for the caller to discard. */
void access_enter_transaction(struct access *access, struct lock *lock);

static inline int64_t access_now_ms(struct access *access)
{
    return keyspace_now_ms(access->keyspace);
}

static inline bool access_holds_other_than(const struct access *access, enum row_kind kind)
{
    return access->row && access->row->kind != kind;
}

/* Has the reply refer to the row's value, instead of a copy. False if this reply can't. */
bool access_refer_to_value(struct access *access, struct buffer *reply);

/* Appends the row's value to a reply. A large one is only referred to, where that can be done. */
static inline void access_append_value(struct access *access, struct buffer *reply)
{
    if (likely(!large_block_is_for(row_size(access->row))) || !access_refer_to_value(access, reply))
        buffer_append(reply, row_value(access->row));
}

/* Each returns an enum baton_status, and changes nothing if it fails. It is REDO_PENDING if the whole command
 * must be run again later. */

/* The key is filled in. The value may lie in the present row. A transaction takes only PUT and DELETE. */
int access_change(struct access *access, struct change *change);

static inline int access_put(struct access *access, enum row_kind kind, struct bytes value,
                             int64_t deadline_ms)
{
    return access_change(
        access,
        &(struct change){.type = CHANGE_PUT, .kind = kind, .value = value, .deadline_ms = deadline_ms});
}

static inline int access_delete(struct access *access)
{
    return access_change(access, &(struct change){.type = CHANGE_DELETE});
}

/* For a command that makes several changes, which add about `added_bytes`. After BATON_OK none of them fails,
 * and query threads see none until access_end_changes(). */
int access_begin_changes(struct access *access, size_t added_bytes);
void access_end_changes(struct access *access);

static inline int access_claim(struct access *access, struct growth growth)
{
    return keyspace_claim(access->keyspace, access->cursor.partition, growth);
}

static inline struct key_name access_name(const struct access *access)
{
    return (struct key_name){access->cursor.fragment->table, access->cursor.hash, access->key};
}

/* After a change, for each event that Redis has for it. A transaction's are announced at its commit. */
static inline void access_announce(struct access *access, enum event_class class, const char *event)
{
    if (unlikely(access->keyspace->heard_events & class) && !access->lock) {
        struct key_name name = access_name(access);
        events_announce(access->keyspace, &name, class, event);
    }
}

/* The same for a change that returned this status, which it passes on. */
static inline int access_announce_if_done(struct access *access, int status, enum event_class class,
                                          const char *event)
{
    if (likely(status == BATON_OK))
        access_announce(access, class, event);
    return status;
}

/* For a change that takes elements from a collection, which goes with its last. */
static inline void access_announce_removal(struct access *access, enum event_class class, const char *event)
{
    access_announce(access, class, event);
    if (!access->row)
        access_announce(access, EVENT_GENERIC, "del");
}

/* Deletes a key that is there, with Redis's usual event. */
static inline int access_delete_and_announce(struct access *access)
{
    return access_announce_if_done(access, access_delete(access), EVENT_GENERIC, "del");
}

/* For a key that a command reads, unless access_note_use() has seen to it. */
static inline void access_announce_read(struct access *access)
{
    if (likely(access->row)) {
        counter_add(&access->keyspace->tally->hits, 1);
    } else {
        counter_add(&access->keyspace->tally->misses, 1);
        access_announce(access, EVENT_MISSED_KEY, "keymiss");
    }
}

/* Tells the eviction policy that the key is in use. */
static inline void access_touch(struct access *access)
{
    const struct row_cursor *cursor = &access->cursor;
    if (unlikely(access->keyspace->usage.kind) && cursor->row && cursor->fragment->expiry)
        usage_note(&access->keyspace->usage, cursor->place, cursor->row);
}

/* Before a command runs on its first key. */
static inline void access_note_use(struct access *access, const struct command *command)
{
    if (!(command->traits & COMMAND_WRITES))
        access_announce_read(access);
    if (unlikely(access->keyspace->usage.kind) && !(command->traits & COMMAND_ONLY_GLANCES))
        access_touch(access);
}

/* Moves the source's row, which is there, to another key. */
int access_rename(struct access *source, struct access *target);
/* Makes the target a copy of another key's row. */
int access_copy(const struct row *row, struct access *target);
/* The redo that either of those two logs, at most. */
size_t access_rename_bytes(const struct row *row, struct bytes target_key);

/* A typed table's fragment is blank until the partition gets its first row. This gives it a real one, before
 * that change. False if DataMemory is full. */
bool access_leave_blank(struct access *access);

/* For a commit: makes a transaction's version the row, or deletes the row if that is NULL. */
void access_install(struct access *access, struct row *row);
