#include "blocks/tc/plans.h"

#include "base/memory.h"
#include "blocks/plan_moves.h"

static struct block *owner_of(const struct tc *tc, const struct plan *plan, uint32_t step)
{
    return tc->pipeline->shape->owners[plan_step_partition(plan, &plan->steps[step])];
}

static int by_hash(const void *a, const void *b)
{
    uint64_t left = (*(struct plan_step *const *)a)->request.hash,
             right = (*(struct plan_step *const *)b)->request.hash;
    return (left > right) - (left < right);
}

/* Shares stand in the order of their ldms, which is the order of locking. */
static struct plan_run *cut_into_shares(struct tc *tc, struct plan *plan)
{
    const struct shape *shape = tc->pipeline->shape;
    uint32_t step_counts[LAYOUT_THREADS_OF_A_TYPE_MAX], share_of[LAYOUT_THREADS_OF_A_TYPE_MAX],
        share_count = 0;
    memset(step_counts, 0, shape->counts[BLOCK_LDM] * sizeof *step_counts);
    for (uint32_t i = 0; i < plan->step_count; i++)
        share_count += step_counts[owner_of(tc, plan, i)->index]++ == 0;

    struct plan_run *run = memory_need(sizeof *run + share_count * sizeof *run->shares);
    struct plan_step **list = run->step_lists =
        memory_need(2 * (size_t)plan->step_count * sizeof(struct plan_step *));
    for (unsigned ldm = 0; ldm < shape->counts[BLOCK_LDM]; ldm++) {
        share_of[ldm] = run->share_count;
        if (step_counts[ldm] == 0)
            continue;
        run->shares[run->share_count++] = (struct plan_share){.plan = plan,
                                                              .tc = &tc->block,
                                                              .ldm = shape->blocks[BLOCK_LDM][ldm],
                                                              .steps = list,
                                                              .lock_order = list + step_counts[ldm]};
        list += 2 * (size_t)step_counts[ldm];
    }
    for (uint32_t i = 0; i < plan->step_count; i++) {
        struct plan_share *share = &run->shares[share_of[owner_of(tc, plan, i)->index]];
        share->steps[share->step_count] = share->lock_order[share->step_count] = &plan->steps[i];
        share->step_count++;
    }
    for (uint32_t i = 0; i < share_count; i++)
        qsort(run->shares[i].lock_order, run->shares[i].step_count, sizeof(struct plan_step *), by_hash);
    return run;
}

static void start_phase(struct tc *tc, struct plan *plan, enum signal_kind phase, uint32_t first,
                        uint32_t count)
{
    struct plan_run *run = plan->run;
    run->phase = phase;
    run->awaited_shares = count;
    for (uint32_t i = first; i < first + count; i++)
        plan_post(&tc->block, run->shares[i].ldm, phase, plan, &run->shares[i]);
}

static void lock_next_share(struct tc *tc, struct plan *plan)
{
    start_phase(tc, plan, SIGNAL_PLAN_LOCK, plan->run->locked_shares++, 1);
}

static void run_next_stage(struct tc *tc, struct plan *plan)
{
    struct plan_run *run = plan->run;
    if (run->stage_end == 0) {
        /* Read after every ldm has pinned its epoch, so each can still log in this one. */
        run->epoch = atomic_load(&tc->pipeline->epoch);
        plan->now_ms = worker_unix_ms(tc->block.worker);
    }
    /* One ldm runs its steps in order anyway. */
    uint32_t end = run->share_count == 1 ? plan->step_count : run->stage_end + 1;
    while (end < plan->step_count && !(plan->steps[end].request.flags & REQUEST_AFTER_EARLIER_STEPS))
        end++;
    run->stage_end = end;
    start_phase(tc, plan, SIGNAL_PLAN_RUN, 0, run->share_count);
}

static void finish(struct tc *tc, struct plan *plan)
{
    struct plan_run *run = plan->run;
    uint64_t epoch = 0;
    for (uint32_t i = 0; i < run->share_count; i++) {
        epoch = MAX(epoch, run->shares[i].epoch);
        quota_give(&tc->pipeline->buffers.output, run->shares[i].charged_bytes);
    }
    plan_finish(plan, &tc->outbox, run->status, epoch);

    for (uint32_t i = 0; i < run->share_count; i++)
        buffer_free(&run->shares[i].output);
    free(run->step_lists);
    free(run);
    atomic_fetch_sub(&tc->pipeline->running_plans, 1);
}

static void start_run(struct tc *tc, struct plan *plan)
{
    atomic_fetch_add(&tc->pipeline->running_plans, 1);
    outbox_return_credit(&tc->outbox, &plan->request);
    plan->run = cut_into_shares(tc, plan);
    lock_next_share(tc, plan);
}

static bool has_one_owner(const struct tc *tc, const struct plan *plan)
{
    if (tc->pipeline->shape->counts[BLOCK_LDM] == 1)
        return true;
    for (uint32_t i = 1; i < plan->step_count; i++)
        if (owner_of(tc, plan, i) != owner_of(tc, plan, 0))
            return false;
    return true;
}

void plans_on_request(struct tc *tc, const struct request *request)
{
    struct plan *plan = request->plan;
    plan_measure_moves(plan);
    if (plan->is_out_of_memory || plan->step_count == 0)
        plan_finish(plan, &tc->outbox, plan->is_out_of_memory ? BATON_BUFFERS_FULL : BATON_OK, 0);
    else if (has_one_owner(tc, plan))
        *(struct request *)block_post(&tc->block, owner_of(tc, plan, 0)) = *request;
    else
        start_run(tc, plan);
}

void plans_on_needs_locks(struct tc *tc, const struct plan_signal *signal)
{
    start_run(tc, signal->plan);
}

void plans_on_phase_done(struct tc *tc, const struct plan_signal *signal)
{
    struct plan *plan = signal->plan;
    struct plan_run *run = plan->run;
    if (run->phase == SIGNAL_PLAN_LOCK)
        run->largest_row_bytes = MAX(run->largest_row_bytes, signal->share->largest_row_bytes);
    if (run->status == BATON_OK)
        run->status = signal->share->status;
    if (--run->awaited_shares > 0)
        return;

    if (run->phase == SIGNAL_PLAN_RELEASE || run->stage_end == plan->step_count)
        finish(tc, plan);
    else if (run->status != BATON_OK)
        start_phase(tc, plan, SIGNAL_PLAN_RELEASE, 0, run->locked_shares);
    else if (run->locked_shares < run->share_count)
        lock_next_share(tc, plan);
    else if (run->phase == SIGNAL_PLAN_LOCK && plan_writes(plan))
        start_phase(tc, plan, SIGNAL_PLAN_PREPARE, 0, run->share_count);
    else
        run_next_stage(tc, plan);
}
