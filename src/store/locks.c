#include "store/locks.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/progress.h"

void locks_init(struct locks *locks, struct quota *quota)
{
    *locks = (struct locks){.quota = quota};
    TAILQ_INIT(&locks->changed);
}

void locks_destroy(struct locks *locks)
{
    key_table_destroy(&locks->table);
}

static bool conflict(const struct claim *holder, enum lock_mode wanted, const void *socket)
{
    if (wanted == LOCK_PEEK)
        return (!holder->owner || holder->owner->is_lone) && holder->socket == socket;
    return holder->mode != LOCK_SHARED || wanted != LOCK_SHARED;
}

static bool is_own(const struct claim *claim, const struct lock *lock, const struct lock_owner *owner,
                   bool is_granted, enum lock_mode least)
{
    return claim->lock == lock && claim->owner == owner && claim->is_granted == is_granted &&
           claim->mode >= least;
}

/* The owner's newest holder or waiter of at least that mode. It is in two lists, and either may be long, so
 * both are searched at once. */
static struct claim *find_own(const struct lock *lock, const struct lock_owner *owner, bool is_granted,
                              enum lock_mode least)
{
    struct claim *of_lock = TAILQ_LAST(is_granted ? &lock->holders : &lock->waiters, claim_queue);
    struct claim *of_owner = owner ? LIST_FIRST(&owner->claims) : NULL;
    while (of_lock && of_owner) {
        if (is_own(of_lock, lock, owner, is_granted, least))
            return of_lock;
        if (is_own(of_owner, lock, owner, is_granted, least))
            return of_owner;
        of_lock = TAILQ_PREV(of_lock, claim_queue, in_lock);
        of_owner = LIST_NEXT(of_owner, in_owner);
    }
    return NULL;
}

static struct claim *claim_held_by(const struct lock *lock, const struct lock_owner *owner)
{
    return find_own(lock, owner, true, LOCK_PEEK);
}

/* Several holders are all shared, so the first stranger speaks for the rest. */
static bool holders_allow(const struct lock *lock, const struct lock_owner *owner, enum lock_mode mode,
                          const void *socket)
{
    const struct claim *holder;
    TAILQ_FOREACH (holder, &lock->holders, in_lock)
        if (holder->mode != LOCK_PEEK && !(owner && holder->owner == owner))
            return !conflict(holder, mode, socket);
    return true;
}

static struct claim *last_of_socket(const struct lock *lock, const void *socket)
{
    struct claim *waiter;
    TAILQ_FOREACH_REVERSE(waiter, &lock->waiters, claim_queue, in_lock)
    if (waiter->socket == socket)
        break;
    return waiter;
}

static struct claim *with_its_peeks(struct claim *waiter)
{
    for (struct claim *next; (next = TAILQ_NEXT(waiter, in_lock)) && next->mode == LOCK_PEEK;)
        waiter = next;
    return waiter;
}

/* The waiter that the wish must stand behind, or NULL if it comes first. */
static struct claim *predecessor_of(const struct lock *lock, const struct lock_wish *wish)
{
    if (TAILQ_EMPTY(&lock->waiters))
        return NULL;
    /* Each search below may pass all who wait. */
    progress_show();
    bool is_holder = claim_held_by(lock, wish->owner);
    struct claim *own = find_own(lock, wish->owner, false, is_holder ? LOCK_PEEK : LOCK_SHARED);
    if (own || is_holder)
        return own ? with_its_peeks(own) : NULL;
    return wish->mode == LOCK_PEEK ? last_of_socket(lock, wish->socket)
                                   : TAILQ_LAST(&lock->waiters, claim_queue);
}

bool locks_allow(const struct locks *locks, const struct lock_wish *wish)
{
    const struct lock *lock = locks_find(locks, &wish->name);
    return !lock ||
           (holders_allow(lock, wish->owner, wish->mode, wish->socket) && !predecessor_of(lock, wish));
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
    lock->entry.name = wish->name;
    lock->entry.name.key.data = lock->key;
    TAILQ_INIT(&lock->holders);
    TAILQ_INIT(&lock->waiters);
    key_table_add(&locks->table, &lock->entry);
    return lock;
}

static void enqueue(struct claim *claim, struct claim *predecessor)
{
    struct lock *lock = claim->lock;
    if (claim->is_granted)
        TAILQ_INSERT_TAIL(&lock->holders, claim, in_lock);
    else if (predecessor)
        TAILQ_INSERT_AFTER(&lock->waiters, predecessor, claim, in_lock);
    else
        TAILQ_INSERT_HEAD(&lock->waiters, claim, in_lock);
    if (claim->owner)
        LIST_INSERT_HEAD(&claim->owner->claims, claim, in_owner);
}

struct claim *locks_claim(struct locks *locks, const struct lock_wish *wish)
{
    struct lock *lock = locks_find(locks, &wish->name);
    struct claim *predecessor = lock ? predecessor_of(lock, wish) : NULL;
    bool is_granted = !lock || (!predecessor && holders_allow(lock, wish->owner, wish->mode, wish->socket));
    struct claim *claim = lock && is_granted ? claim_held_by(lock, wish->owner) : NULL;
    if (claim) {
        claim->mode = MAX(claim->mode, wish->mode);
        return claim;
    }

    if (memory_fault_is_due() || !quota_take(locks->quota, cost_of(wish->name.key)))
        return NULL;
    claim = memory_need(sizeof *claim);
    *claim = (struct claim){.lock = lock ? lock : create_lock(locks, wish),
                            .owner = wish->owner,
                            .socket = wish->socket,
                            .mode = wish->mode,
                            .is_granted = is_granted};
    enqueue(claim, predecessor);
    return claim;
}

void locks_give_owner(struct claim *claim, struct lock_owner *owner)
{
    claim->owner = owner;
    LIST_INSERT_HEAD(&owner->claims, claim, in_owner);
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
    quota_give(locks->quota, cost_of(lock->entry.name.key));

    set_changed(locks, lock, !TAILQ_EMPTY(&lock->waiters));
    if (TAILQ_EMPTY(&lock->holders) && TAILQ_EMPTY(&lock->waiters)) {
        key_table_remove(&locks->table, &lock->entry);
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
        struct claim *first = TAILQ_FIRST(&lock->waiters);
        if (first && holders_allow(lock, first->owner, first->mode, first->socket)) {
            void *waiter = first->waiter;
            *granted = grant(locks, first);
            return waiter;
        }
    }
    return NULL;
}

/* A waiter waits for every holder of its lock, if only behind other waiters, unless it is about to be
 * granted. */
static bool waits_for(const struct claim *waiter, const struct lock_owner *wanted, int *steps_left)
{
    const struct claim *holder, *claim;
    if (waiter->lock->is_changed)
        return false;
    TAILQ_FOREACH (holder, &waiter->lock->holders, in_lock) {
        if (--*steps_left < 0)
            return false;
        if (!holder->owner || holder->owner == waiter->owner || holder->mode == LOCK_PEEK)
            continue;
        if (holder->owner == wanted)
            return true;
        LIST_FOREACH (claim, &holder->owner->claims, in_owner) {
            if (--*steps_left < 0)
                return false;
            if (!claim->is_granted && claim->mode != LOCK_PEEK && waits_for(claim, wanted, steps_left))
                return true;
        }
    }
    return false;
}

bool locks_closes_cycle(const struct claim *claim)
{
    enum { SEARCH_STEPS_MAX = 64 };
    return claim->owner && claim->mode != LOCK_PEEK &&
           waits_for(claim, claim->owner, &(int){SEARCH_STEPS_MAX});
}
