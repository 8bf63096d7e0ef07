/* Which blocks a node has, and where they run. Any thread may read it. */
#pragma once

#include "commands/topics.h"
#include "runtime/worker.h"
#include "signals/tickets.h"
#include "store/write_fence.h"

/* One layout, made real. A reshape replaces it as a whole, while every block but io and rep stands still. */
struct shape {
    struct layout layout;
    unsigned responsiveness;
    size_t send_signals; /* replies after which sockets are written, even by a busy thread */
    struct crew crew;
    struct block **blocks[BLOCK_TYPE_COUNT]; /* recv, tc, ldm, query and send */
    unsigned counts[BLOCK_TYPE_COUNT];
    struct block **owners;          /* the ldm of each partition */
    struct write_fence *fences;     /* one for each ldm; NULL without query threads */
    atomic_uint *connection_counts; /* of each recv block, for main to balance them by */
    /* main's: how many connections each NUMA node has got, at the index of its first recv block. */
    unsigned *turns;
    struct tickets tickets, send_tickets;
    struct topics topics;
};

/* NULL without query threads. */
static inline struct write_fence *shape_fence(const struct shape *shape, const struct block *ldm)
{
    return shape->fences ? &shape->fences[ldm->index] : NULL;
}

/* tickets_post() for a change that query threads must not see half made. They follow no tickets, so this
 * raises each ldm's fence, which sends their reads to that ldm. The ldm lowers it when it has served the
 * ticket. */
static inline void shape_post_fenced(struct shape *shape, struct block *from,
                                     struct ticket_follower *follower, struct block *const *ldms,
                                     unsigned count, struct bytes signal)
{
    for (unsigned i = 0; i < count; i++)
        write_fence_raise(shape_fence(shape, ldms[i]));
    tickets_post(&shape->tickets, from, follower, ldms, count, signal);
}

/* The blocks that outlive a reshape. All but main are NULL with Durability=none, and rep without an Arbiter.
 */
struct lasting_blocks {
    struct block *main, *log, *io, *rep;
    struct worker *io_worker, *rep_worker;
    struct crew io_crew, rep_crew;
    pthread_mutex_t placement_lock; /* see struct worker */
};

enum { MAIN_BLOCK_ID, LOG_BLOCK_ID, IO_BLOCK_ID, REP_BLOCK_ID, FIRST_SHAPE_BLOCK_ID };
