/* What an operation's handler sees of its key, and its only way to change it. Behind these calls are redo,
 * the limits, and a transaction's uncommitted version. On an ldm's thread; a query thread makes one only to
 * read. */
#pragma once

#include <baton/status.h>

#include "blocks/plan.h"
#include "store/large_block.h"
#include "store/locks.h"
#include "store/row_cursor.h"

struct access {
    /* As this operation must see it: NULL if it is absent or expired. It follows each change. */
    const struct row *row;
    struct bytes key;
    struct row_cursor cursor; /* its `partition` and `fragment` are for handlers to read */
    struct worker *worker;
    int64_t now_ms;         /* 0 until it is needed */
    size_t reply_bytes_max; /* for a handler whose reply can be far larger than its row and its request */

    struct ldm *ldm;
    uint64_t epoch;
    struct lock *lock; /* in a transaction: where its changes wait for the commit */
    bool has_room;     /* room was checked ahead, so no change can be refused */

    /* For a step of a plan; else NULL. */
    struct plan *plan;
    struct plan_command *command;
    uint64_t position; /* of a step on a partition: where to go on after OPERATION_UNFINISHED */
};

static inline int64_t access_now_ms(struct access *access)
{
    if (!access->now_ms)
        access->now_ms = worker_unix_ms(access->worker);
    return access->now_ms;
}

/* Sets `row`. An expired row stays in the index until a write replaces it or the sweep takes it. */
static inline void access_see(struct access *access, const struct row *row)
{
    access->row =
        row && unlikely(row->has_deadline) && row_is_expired(row, access_now_ms(access)) ? NULL : row;
}

bool access_refer_to_value(struct access *access, struct buffer *reply);

/* Appends the row's value to a reply. A large one is only lent to it, where that can be done. */
static inline void access_append_value(struct access *access, struct buffer *reply)
{
    if (likely(!large_block_is_for(row_size(access->row))) || !access_refer_to_value(access, reply))
        buffer_append(reply, row_value(access->row));
}

/* Each returns an enum baton_status, and changes nothing if it fails. */

/* The key and the table are filled in. The value may lie in the present row. A transaction takes only PUT and
 * DELETE. */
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

/* For a handler that makes several changes: after this has succeeded, none of them fails. `added_bytes` is
 * how much the row grows (0 if it only shrinks), and `logged_bytes` the sum of the changes' keys, fields and
 * values. */
int access_reserve(struct access *access, size_t added_bytes, size_t logged_bytes, size_t change_count);

void access_watch(struct access *access, struct watch *watch);

/* For a step on a partition, in a plan that has one for each. */
void access_empty_kv(struct access *access);

/* For a commit: makes a transaction's version the row, or deletes the row if that is NULL. */
void access_install(struct access *access, struct row *row);
