#define HASH_KEYCMP(a, b, length) names_differ(a, b)
#include "store/locks.h"

#include <stdlib.h>

#include "base/memory.h"

static int names_differ(const struct lock_name *a, const struct lock_name *b)
{
    return a->table != b->table || !bytes_equal(a->key, b->key);
}

/* The low bits of a hash pick the partition, and may be the same for many keys. */
static unsigned table_hash(uint64_t hash)
{
    return (unsigned)(hash >> 32);
}

void locks_init(struct locks *locks, struct quota *quota)
{
    *locks = (struct locks){.quota = quota};
    TAILQ_INIT(&locks->changed);
}

static struct lock *find(const struct locks *locks, const struct lock_wish *wish)
{
    struct lock *lock;
    HASH_FIND_BYHASHVALUE(hh, locks->table, &wish->name, sizeof wish->name, table_hash(wish->hash), lock);
    return lock;
}

static bool conflict(enum lock_mode earlier, enum lock_mode later)
{
    if (earlier == LOCK_PEEK || later == LOCK_PEEK)
        return earlier == LOCK_PREPARED;
    return earlier != LOCK_SHARED || later != LOCK_SHARED;
}

static struct claim *claim_held_by(const struct lock *lock, const struct lock_owner *owner)
{
    struct claim *holder = owner ? TAILQ_FIRST(&lock->holders) : NULL;
    while (holder && holder->owner != owner)
        holder = TAILQ_NEXT(holder, in_lock);
    return holder;
}

/* `claim` is one of the waiters, or new. One that holds the lock already passes the queue, which waits for
 * it. */
static bool may_go(const struct lock *lock, const struct claim *claim)
{
    bool is_holder = false;
    const struct claim *other;
    TAILQ_FOREACH (other, &lock->holders, in_lock) {
        if (claim->owner && other->owner == claim->owner)
            is_holder = true;
        else if (conflict(other->mode, claim->mode))
            return false;
    }
    for (other = TAILQ_FIRST(&lock->waiters); other && other != claim; other = TAILQ_NEXT(other, in_lock)) {
        if (is_holder ? other->owner == claim->owner
                      : other->socket == claim->socket || conflict(other->mode, claim->mode))
            return false;
    }
    return true;
}

static struct claim claim_for(const struct lock_wish *wish, struct lock *lock)
{
    return (struct claim){.lock = lock, .owner = wish->owner, .socket = wish->socket, .mode = wish->mode};
}

bool locks_allow(const struct locks *locks, const struct lock_wish *wish)
{
    struct lock *lock = find(locks, wish);
    struct claim claim = claim_for(wish, lock);
    return !lock || may_go(lock, &claim);
}

/* Each claim pays for a lock, so that the sum is right whichever claim is the last to leave. */
static size_t cost_of(struct bytes key)
{
    return sizeof(struct claim) + sizeof(struct lock) + key.length;
}

static struct lock *create_lock(struct locks *locks, const struct lock_wish *wish)
{
    struct lock *lock = memory_need(sizeof *lock + wish->name.key.length);
    bytes_copy(lock->key, wish->name.key);
    lock->name = (struct lock_name){wish->name.table, bytes_of(lock->key, wish->name.key.length)};
    lock->hash = wish->hash;
    TAILQ_INIT(&lock->holders);
    TAILQ_INIT(&lock->waiters);
    HASH_ADD_BYHASHVALUE(hh, locks->table, name, sizeof lock->name, table_hash(wish->hash), lock);
    return lock;
}

struct claim *locks_claim(struct locks *locks, const struct lock_wish *wish)
{
    struct lock *lock = find(locks, wish);
    struct claim wanted = claim_for(wish, lock);
    wanted.is_granted = !lock || may_go(lock, &wanted);
    struct claim *claim = lock && wanted.is_granted ? claim_held_by(lock, wish->owner) : NULL;
    if (claim) {
        claim->mode = MAX(claim->mode, wish->mode);
        return claim;
    }

    if (memory_fault_is_due() || !quota_take(locks->quota, cost_of(wish->name.key)))
        return NULL;
    claim = memory_need(sizeof *claim);
    *claim = wanted;
    claim->lock = lock = lock ? lock : create_lock(locks, wish);
    TAILQ_INSERT_TAIL(claim->is_granted ? &lock->holders : &lock->waiters, claim, in_lock);
    if (claim->owner)
        LIST_INSERT_HEAD(&claim->owner->claims, claim, in_owner);
    return claim;
}

static void set_changed(struct locks *locks, struct lock *lock, bool is_changed)
{
    if (is_changed && !lock->is_changed)
        TAILQ_INSERT_TAIL(&locks->changed, lock, in_changed);
    else if (!is_changed && lock->is_changed)
        TAILQ_REMOVE(&locks->changed, lock, in_changed);
    lock->is_changed = is_changed;
}

void locks_release(struct locks *locks, struct claim *claim)
{
    struct lock *lock = claim->lock;
    TAILQ_REMOVE(claim->is_granted ? &lock->holders : &lock->waiters, claim, in_lock);
    if (claim->owner)
        LIST_REMOVE(claim, in_owner);
    free(claim);
    quota_give(locks->quota, cost_of(lock->name.key));

    set_changed(locks, lock, !TAILQ_EMPTY(&lock->waiters));
    if (TAILQ_EMPTY(&lock->holders) && TAILQ_EMPTY(&lock->waiters)) {
        HASH_DEL(locks->table, lock);
        free(lock);
    }
}

static struct claim *grant(struct locks *locks, struct claim *claim)
{
    struct claim *held = claim_held_by(claim->lock, claim->owner);
    if (held) {
        held->mode = MAX(held->mode, claim->mode);
        locks_release(locks, claim);
        return held;
    }
    TAILQ_REMOVE(&claim->lock->waiters, claim, in_lock);
    TAILQ_INSERT_TAIL(&claim->lock->holders, claim, in_lock);
    claim->is_granted = true;
    return claim;
}

void *locks_grant_next(struct locks *locks, struct claim **granted)
{
    for (struct lock *lock; (lock = TAILQ_FIRST(&locks->changed)); set_changed(locks, lock, false)) {
        struct claim *claim;
        TAILQ_FOREACH (claim, &lock->waiters, in_lock) {
            if (may_go(lock, claim)) {
                void *waiter = claim->waiter;
                *granted = grant(locks, claim);
                return waiter;
            }
        }
    }
    return NULL;
}
