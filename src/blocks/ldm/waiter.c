#include "blocks/ldm/waiter.h"

#include "blocks/ldm/ldm.h"

enum { LONG_AGO_NS = 1 };

/* All wait equally long, so the queue is in the order of their deadlines. */
void waiter_start(struct ldm *ldm, struct waiter *waiter, struct claim *claim)
{
    waiter->due_ns = ldm->block.worker->now_ns + ldm->pipeline->settings->deadlock_timeout_ms * NS_PER_MS;
    waiter->claim = claim;
    if (claim)
        claim->waiter = waiter;
    TAILQ_INSERT_TAIL(&ldm->waiters, waiter, link);
    block_set_timer(&ldm->block, waiter->due_ns);
}

void waiter_cancel(struct ldm *ldm, struct waiter *waiter)
{
    if (!waiter->due_ns)
        return;
    TAILQ_REMOVE(&ldm->waiters, waiter, link);
    if (waiter->claim)
        locks_release(&ldm->locks, waiter->claim);
    waiter->due_ns = 0;
    waiter->claim = NULL;
}

bool waiters_resume_next(struct ldm *ldm)
{
    struct claim *granted;
    struct waiter *waiter = locks_grant_next(&ldm->locks, &granted);
    if (!waiter)
        return false;
    waiter->claim = NULL;
    waiter_cancel(ldm, waiter);
    waiter->resume(ldm, waiter, granted);
    return true;
}

void waiters_time_out(struct ldm *ldm)
{
    struct waiter *waiter = TAILQ_FIRST(&ldm->waiters);
    if (waiter && waiter->due_ns <= ldm->block.worker->now_ns) {
        /* One a round: its rollback may free the others, and a deadlock needs only one victim. */
        waiter_cancel(ldm, waiter);
        waiter->resume(ldm, waiter, NULL);
        waiter = TAILQ_FIRST(&ldm->waiters);
    }
    if (waiter)
        block_set_timer(&ldm->block, waiter->due_ns);
}

bool waiters_make_all_due(struct ldm *ldm)
{
    struct waiter *waiter;
    TAILQ_FOREACH (waiter, &ldm->waiters, link)
        waiter->due_ns = LONG_AGO_NS;
    block_set_timer(&ldm->block, LONG_AGO_NS);
    return !TAILQ_EMPTY(&ldm->waiters);
}
