/* The room that the disk has for redo. Any thread.
 *
 * A change is made only after its redo has been *claimed* here, out of space that is already allocated; so a
 * full disk refuses a write, and never strands one. Space for the next checkpoint is foreseen too, since only
 * a checkpoint gives room back. Deletes may use a reserve that other writes leave alone.
 *
 * io allocates ahead. A burst that outruns it makes the claiming thread wait for the disk; `lock` is for
 * that. */
#pragma once

#include "base/counter.h"
#include "disk/storage.h"
#include "signals/pipeline.h"

struct room {
    const struct pipeline *pipeline;
    pthread_mutex_t lock;
    struct storage *storage; /* only with the lock */
    uint64_t assessed_at;    /* the head of redo at the last look at the disk */
    int64_t spare_bytes;     /* what the disk had left then, beyond what is foreseen */

    /* Written with the lock, and read without. */
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t allocated; /* after the head of redo */
    struct counter used;                                  /* what a recovery would replay */
    struct counter size;                                  /* RedoLogSize, or less on a small disk */
    struct counter reserve;
    struct counter data_bytes; /* about what a checkpoint would take */
    atomic_bool is_short;      /* more data would leave no space for a checkpoint */
    atomic_bool is_stuck;      /* redo needs to grow, and can't */

    atomic_bool has_no_checkpoints; /* the last one failed, so RedoLogSize is all there is; main writes it */
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t claimed; /* and not yet written */
};

/* What an epoch takes on disk besides its records and a small share of them. */
enum { ROOM_EPOCH_OVERHEAD_BYTES = 2 * DISK_BLOCK_BYTES };

void room_init(struct room *room, const struct pipeline *pipeline);
void room_destroy(struct room *room);

/* Only from what is allocated, so it never waits. */
bool room_try_claim(struct room *room, size_t bytes, bool only_frees);
/* False if the disk is full. */
bool room_claim(struct room *room, size_t bytes, bool only_frees);
void room_release(struct room *room, size_t bytes);

static inline bool room_is_short(const struct room *room)
{
    return atomic_load_explicit(&room->is_short, memory_order_relaxed);
}

static inline bool room_is_full(const struct room *room)
{
    return room_is_short(room) || atomic_load_explicit(&room->is_stuck, memory_order_relaxed);
}

/* These are for io, which holds the lock. */

/* Brings `allocated` and `used` up to date. */
void room_publish(struct room *room);
/* Looks at the disk, and allocates ahead for epochs of that size. */
void room_assess(struct room *room, size_t epoch_bytes);
bool room_needs_assessing(const struct room *room, size_t epoch_bytes);
/* Allocates until that much lies after the head, past RedoLogSize if it must. */
bool room_force(struct room *room, uint64_t bytes);
