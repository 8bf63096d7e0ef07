/* A plan that takes more than one trip. tc cuts it into a share for each ldm, and leads them through four
 * phases:
 *
 *   LOCK      one ldm after the other, each in the order of hashes, so that plans never deadlock with each
 * other PREPARE   all at once, if it writes: check the room, pin the epoch, and make committed reads of its
 * keys wait RUN       all at once, for each stage of steps RELEASE   all at once. It rides on the last RUN,
 * unless the plan has failed
 *
 * A share belongs to its ldm from tc's signal until the PLAN_PHASE_DONE that answers it, and otherwise to tc.
 */
#pragma once

#include "blocks/ldm/waiter.h"
#include "blocks/plan.h"
#include "store/locks.h"

struct plan_share {
    struct plan *plan;
    struct block *tc, *ldm;
    struct plan_step **steps;      /* in the plan's order */
    struct plan_step **lock_order; /* the same, by hash */
    uint32_t step_count;
    enum signal_kind phase;

    /* The ldm's notes. */
    uint32_t locked_count, run_count;
    struct lock_owner locks;
    struct waiter waiter;
    TAILQ_ENTRY(plan_share) link;
    bool has_keyspace, is_prepared;
    enum keyspace_use held_use;
    uint64_t pinned_epoch;
    struct buffer output;
    size_t charged_bytes; /* of it, to the output memory */

    /* Its answers. */
    int status;
    uint64_t epoch;
    size_t largest_row_bytes;
};

struct plan_run {
    enum signal_kind phase;
    int status;
    uint32_t share_count;
    uint32_t locked_shares;
    uint32_t awaited_shares;
    uint32_t stage_end; /* RUN takes the steps before this one */
    uint64_t epoch;     /* to log it in */
    size_t largest_row_bytes;
    struct plan_step **step_lists;
    struct plan_share shares[];
};

struct plan_signal {
    uint8_t kind;
    struct plan *plan;
    struct plan_share *share;
};

SIGNAL_LAYOUT(struct plan_signal);

static inline void plan_post(struct block *from, struct block *to, enum signal_kind kind, struct plan *plan,
                             struct plan_share *share)
{
    *(struct plan_signal *)block_post(from, to) = (struct plan_signal){kind, plan, share};
}
