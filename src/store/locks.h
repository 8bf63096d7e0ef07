/* Locks on keys, present or absent, with fair queues. One ldm owns a table of them, and it is empty whenever
 * partitions change owner.
 *
 * A *wish* describes a request for a lock. It becomes a *claim*, which is granted at once or waits in the
 * lock's queue. A *peek* is the claim of a committed read: it takes no lock, and waits only so that it sees
 * what its own socket wrote before.
 *
 * Only the first waiter of a queue can be granted, so a release costs the same however many wait. A claim
 * joins at the end, which is fair and keeps one socket's operations on a key in order, with two exceptions:
 *
 *   - An owner's later claims stand right behind its first, or at the front once that is granted. The queue
 *     waits for that owner anyway.
 *   - A peek stands behind only the last waiter of its own socket, or a lone operation of that socket which
 *     holds the lock. */
#pragma once

#include <sys/queue.h>

#include "base/quota.h"
#include "store/key_table.h"
#include "store/row.h"

enum lock_mode {
    LOCK_PEEK, /* a committed read: it holds up nobody */
    LOCK_SHARED,
    LOCK_EXCLUSIVE,
};

/* A transaction, or a command on several keys, as this table knows it. */
struct lock_owner {
    LIST_HEAD(, claim) claims;
    bool is_lone; /* it stands for one operation, which its socket's later ones must not pass */
};

struct lock_wish {
    struct key_name name;
    enum lock_mode mode;
    struct lock_owner *owner; /* NULL for one operation, which lets go as soon as it has run */
    const void *socket;
};

struct claim {
    TAILQ_ENTRY(claim) in_lock;
    LIST_ENTRY(claim) in_owner;
    struct lock *lock;
    struct lock_owner *owner;
    const void *socket;
    enum lock_mode mode;
    bool is_granted;
    bool is_counted; /* the caller's: it has told tc of this lock */
    void *waiter;    /* the caller's, while it is not granted */
};

TAILQ_HEAD(claim_queue, claim);

struct lock {
    struct key_entry entry;
    struct claim_queue holders, waiters;
    TAILQ_ENTRY(lock) in_changed;
    bool is_changed;
    /* The exclusive holder's uncommitted version of the row; NULL if it has deleted it. */
    bool has_pending;
    struct row *pending;
    /* `has_pending` and `pending` as they were before the holder's last change, while that may be undone. */
    bool has_earlier, had_pending;
    bool is_of_an_entry; /* of a unique index, which may be dropped without harm to the transaction */
    struct row *earlier;
    /* DataMemory that is set aside for the pending row in the ordered indexes, and the table's
     * `added_indexes` at that time (commands/index_reserve.h). */
    uint32_t index_reserve_bytes, added_indexes;
    uint8_t key[];
};

struct locks {
    struct key_table table;
    TAILQ_HEAD(, lock) changed; /* those whose waiters may be able to go on */
    struct quota *quota;
};

void locks_init(struct locks *locks, struct quota *quota);
void locks_destroy(struct locks *locks);

/* NULL if nobody holds it or waits for it. */
static inline struct lock *locks_find(const struct locks *locks, const struct key_name *name)
{
    return (struct lock *)key_table_find(&locks->table, name);
}

/* Whether the wish would be granted at once. */
bool locks_allow(const struct locks *locks, const struct lock_wish *wish);
/* The claim, granted or waiting; NULL if there is no memory. An owner holds one claim for a key. */
struct claim *locks_claim(struct locks *locks, const struct lock_wish *wish);
/* For a granted claim that has no owner yet. */
void locks_give_owner(struct claim *claim, struct lock_owner *owner);
/* Ends a claim, granted or not. */
void locks_release(struct locks *locks, struct claim *claim);
/* Grants one claim that was waiting, and returns its waiter; NULL if there is none. */
void *locks_grant_next(struct locks *locks, struct claim **granted);

/* Whether the claim, which waits, waits for an owner that waits for this one's, directly or through others.
 * The search is short, so it may miss a long cycle. */
bool locks_closes_cycle(const struct claim *claim);
