#include "blocks/ldm/batches.h"

#include "blocks/ldm/key_requests.h"
#include "blocks/ldm/news.h"
#include "blocks/ldm/side_by_side.h"
#include "blocks/ldm/tasks.h"

enum { GROUP_KEYS = 64 };

static bool is_task(const struct request *request)
{
    return request->kind == SIGNAL_TASK_REQUEST;
}

/* Returns how many requests make up the group. A long task prefetches the rest of its keys by itself. */
static inline __attribute__((always_inline)) size_t
prefetch_group(const struct store *store, const struct request *requests, size_t count,
               void (*prefetch)(const struct hash_index *index, uint64_t hash))
{
    size_t done = 0;
    for (size_t keys = 0; done < count && keys < GROUP_KEYS && request_is_on_keys(&requests[done]); done++) {
        const struct command_list *list = is_task(&requests[done]) ? &requests[done].task->list : NULL;
        if (!list)
            store_prefetch(store, requests[done].table, requests[done].hash, prefetch);
        for (uint32_t i = 0; list && i < MIN(list->key_count, GROUP_KEYS); i++)
            store_prefetch(store, list->keys[i].name.table, list->keys[i].name.hash, prefetch);
        keys += list ? MAX(list->key_count, 1) : 1;
    }
    return done;
}

size_t batches_run_group(struct ldm *runner, const struct request *requests, size_t count)
{
    const struct store *store = &runner->pipeline->store;
    count = prefetch_group(store, requests, count, hash_index_prefetch_bucket);
    prefetch_group(store, requests, count, hash_index_prefetch_row);
    for (const struct request *request = requests; request < requests + count; request++) {
        if (is_task(request))
            tasks_admit(runner, request->task);
        else
            key_requests_admit(runner, ldm_owner_of(runner, request->hash), request);
    }
    return count;
}

/* An ldm's new records must be counted before anyone releases the claims for them. Its own flush does that,
 * but not while it is lent. */
static void settle_redo(struct ldm *ldm)
{
    if (ldm->keyspace.redo)
        redo_settle(&ldm->redo);
}

static void give_back(struct ldm *borrower, struct ldm *lender)
{
    settle_redo(lender);
    atomic_store(&lender->is_given_back, true);
    block_wake(&borrower->block, &lender->block);
}

static void run_on_loan(struct ldm *borrower, struct batch *batch)
{
    /* The lenders may have had clients block since this ldm last looked. */
    pipeline_refresh_keyspace(borrower->pipeline, &borrower->keyspace);
    borrower->loan = batch;
    for (size_t done = 0; done < batch->request_count;)
        done += batches_run_group(borrower, batch->requests + done, batch->request_count - done);
    borrower->loan = NULL;
    news_end_batch(borrower);
    for (unsigned i = 0; i < batch->participant_count; i++) {
        struct ldm *ldm = ldm_of(batch->participants[i].ldm);
        if (batch->raises_fences)
            write_fence_lower(ldm->keyspace.fence);
        if (ldm != borrower)
            give_back(borrower, ldm);
    }
    borrower->has_had_loan = true;
    batch_destroy(batch);
}

void batches_serve(struct ldm *ldm, struct batch *batch, struct participant *participant)
{
    stopwatch_start(&ldm->stopwatch, ldm->block.worker, batch->request_count);
    if (!batch->is_on_loan) {
        side_by_side_run(ldm, batch, participant);
        return;
    }
    settle_redo(ldm);
    news_end_batch(ldm);
    atomic_store(&ldm->is_given_back, false);
    /* This hands all that the ldm has written to the borrower, or takes it from the lenders. */
    ldm->is_lent = atomic_fetch_sub(&batch->awaited_count, 1) > 1;
    if (!ldm->is_lent)
        run_on_loan(ldm, batch);
}
