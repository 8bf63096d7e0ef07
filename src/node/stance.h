/* Brings the pipeline into the stance that rep wants (signals/membership.h), as a state machine that never
 * waits. Each step pauses the threads for a moment, so no block sees a change half made. For the supervisor.
 *
 * A drain first holds back new transactions, and gives the open ones a moment. Then it holds back all
 * requests for data, closes the connections that still wait or hold something, and ends a last epoch. */
#pragma once

#include "node/lifecycle.h"
#include "node/slot_duty.h"

struct stance_change {
    struct stance_changer changer; /* for the pipeline's surroundings */
    struct platform *platform;
    struct lifecycle *lifecycle;
    bool holds_transactions;
    uint64_t grace_end_ns, next_try_ns;
    uint64_t last_epoch;    /* of a drain; 0 until it is closed */
    uint64_t dismiss_at_ns; /* when to close the clients of its time as the primary; else 0 */
    struct duty_work duty_work;
};

/* For each pipeline. The lifecycle may start later. */
void stance_change_init(struct stance_change *change, struct platform *platform, struct lifecycle *lifecycle);
/* By the pipeline's clock. CLOCK_NEVER while there is nothing to do. */
uint64_t stance_change_due_ns(const struct stance_change *change);
/* One that comes early does no harm. */
void stance_change_step(struct stance_change *change);

/* Whether the pipeline must go: see struct ending. */
static inline bool stance_is_ending(const struct pipeline *pipeline)
{
    return pipeline->membership && atomic_load(&pipeline->membership->wanted_stance) == STANCE_ENDS;
}

/* After that pipeline is destroyed: does to the files what the ending says, and clears it. False if the node
 * can't go on. */
bool stance_prepare_files(struct ending *ending, struct disk *disk, struct failure *failure);
