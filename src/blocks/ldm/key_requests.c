#include "blocks/ldm/key_requests.h"

#include "blocks/ldm/index_steps.h"
#include "blocks/ldm/news.h"
#include "commands/access.h"
#include "signals/prefetch.h"

/* The clock is read after this many operations, and after any that is heavy. */
enum { OPERATIONS_FOR_A_QUOTA_CHECK = 64 };
enum { LONG_REPLY_BYTES = 3 * CACHE_LINE_BYTES };
static_assert(OPERATIONS_FOR_A_QUOTA_CHECK % PREFETCH_GROUP == 0, "a check comes after a group");

static bool is_in_transaction(const struct request *request)
{
    return request->flags & REQUEST_IN_TRANSACTION;
}

static bool is_step(const struct request *request)
{
    return request->kind == SIGNAL_INDEX_STEP;
}

/* Runs its command, and answers it unless that returns REDO_PENDING or NATIVE_NEEDS_TRANSACTION. `lock` is a
 * transaction's exclusive one. */
static int run(struct ldm *runner, const struct request *request, struct lock *lock)
{
    struct keyspace *keyspace = &runner->keyspace;
    struct buffer *reply = outbox_begin(&runner->outbox, request);
    struct key_name name = request_key_name(request);
    struct call call = request_call(request);
    struct access access;
    int status = BATON_TABLE_CHANGED;
    if (likely(access_open(&access, keyspace, &name))) {
        if (request->flags & REQUEST_HAS_REDO_CLAIM)
            access.has_redo = true;
        access_note_use(&access, call.command);
        if (unlikely(lock))
            access_enter_transaction(&access, lock);
        status = call.command->run(&access, &call, reply);
    }
    if (unlikely(status < 0)) {
        outbox_cancel(&runner->outbox);
        news_spread(runner);
        return status;
    }
    if (request->flags & REQUEST_HAS_REDO_CLAIM)
        redo_take_claim(&runner->redo, request_redo_bytes(request));
    if (unlikely(keyspace->reference.row)) {
        outbox_append_reference(&runner->outbox, keyspace->reference.row, keyspace->reference.value,
                                keyspace->reference.at);
        keyspace->reference.row = NULL;
    }
    outbox_end(&runner->outbox, request, status, access_awaited_epoch(&access));
    struct tally *tally = keyspace->tally;
    counter_add(&tally->operations, 1);
    counter_add(&tally->ldm_reads, !(call.command->traits & COMMAND_WRITES));
    bool is_heavy =
        (request->value_length | runner->outbox.last_length) >= HEAVY_BYTES || keyspace->was_heavy;
    if (unlikely(is_heavy || stopwatch_is_due(&runner->stopwatch))) {
        keyspace->was_heavy = false;
        evictor_answer_alarm(runner);
        stopwatch_count_key_request(&runner->stopwatch, request, is_heavy);
    }
    news_spread(runner);
    return status;
}

static void refuse(struct ldm *runner, const struct request *request, int status)
{
    const struct partition *partition = store_partition(&runner->pipeline->store, request->hash);
    uint64_t epoch = status == BATON_TABLE_CHANGED ? counter_get(&partition->stamps.latest) : 0;
    if (request->flags & REQUEST_HAS_REDO_CLAIM)
        redo_take_claim(&runner->redo, request_redo_bytes(request));
    if (is_in_transaction(request) || is_step(request))
        local_transactions_refuse(runner, request, status, epoch);
    else
        outbox_reply(&runner->outbox, request, status, bytes_of(NULL, 0), epoch);
}

/* For a request on a typed table. NULL if its id is not the present one of any. */
static const struct fragment *table_of(const struct ldm *owner, const struct request *request)
{
    struct partition *partition = store_partition(&owner->pipeline->store, request->hash);
    return is_step(request) && index_job_is_at_entry(request->job)
               ? partition_blank(partition, request->table)
               : table_fragment_find(partition, request->table);
}

/* A table's locks go by its stored id, so they hold while its columns change. */
static struct key_name lock_name_of(const struct ldm *owner, const struct request *request)
{
    struct key_name name = request_key_name(request);
    const struct fragment *table = table_is_database(name.table) ? NULL : table_of(owner, request);
    name.table = table ? table->table : name.table;
    return name;
}

static struct lock_wish wish_of(const struct ldm *owner, const struct request *request)
{
    enum lock_mode mode = request->flags & REQUEST_LOCKS_SHARED ? LOCK_SHARED : LOCK_PEEK;
    if (request_has(request, COMMAND_WRITES) || (request->flags & REQUEST_LOCKS_EXCLUSIVE))
        mode = LOCK_EXCLUSIVE;
    return (struct lock_wish){
        .name = lock_name_of(owner, request), .mode = mode, .socket = request->connection};
}

/* tc routed it before the table had a unique index, so no job would see to its entries. */
static bool bypasses_unique_index(const struct ldm *ldm, const struct request *request)
{
    const struct fragment *table = request_has(request, COMMAND_WRITES) ? table_of(ldm, request) : NULL;
    return table && table_fragment_format(table)->unique_count > 0;
}

static void run_in_transaction(struct ldm *ldm, const struct request *request, struct claim *claim)
{
    if (bypasses_unique_index(ldm, request)) {
        refuse(ldm, request, BATON_TRANSACTION_ABORTED);
        return;
    }
    struct local_operation operation = local_transactions_begin_operation(ldm, claim, false);
    int status = run(ldm, request, operation.lock);
    local_transactions_report(ldm, request, status, local_transactions_end_operation(ldm, &operation, false));
}

/* The write runs again, as the first step of a job. It keeps the key from here to its commit, with the claim
 * that it has waited for, if any. */
OFF_PATH static void begin_lone_job(struct ldm *ldm, const struct request *request, struct claim *claim)
{
    struct index_job *job = index_job_create(JOB_WRITES, request, request->connection->tc, 0);
    if (!job) {
        if (claim)
            locks_release(&ldm->locks, claim);
        refuse(ldm, request, BATON_BUFFERS_FULL);
        return;
    }
    job->name = job;
    struct request step = index_job_row_step(job);
    struct lock_wish wish = wish_of(ldm, &step);
    wish.owner = local_transactions_enter(ldm, &step);
    if (claim)
        locks_give_owner(claim, wish.owner);
    if (claim || (claim = locks_claim(&ldm->locks, &wish)))
        index_steps_run(ldm, &step, claim);
    else
        refuse(ldm, &step, BATON_TOO_MANY_OPERATIONS);
}

/* For a write that logs more than recv could know. It keeps the key meanwhile, so that its socket's later
 * operations stay behind it. It waits for nobody's request, so it keeps its credit and its buffer too. */
OFF_PATH static bool wait_for_redo(struct ldm *runner, struct ldm *ldm, const struct request *request,
                                   struct claim **claim, struct waiter *waiter)
{
    struct lock_wish wish = wish_of(ldm, request);
    if ((!*claim && !(*claim = locks_claim(&ldm->locks, &wish))) ||
        (!waiter && !(waiter = wait_queue_add(&ldm->waits, request, NULL, 0)))) {
        refuse(runner, request, BATON_TOO_MANY_OPERATIONS);
        return false;
    }
    waiter->claim = *claim;
    wait_queue_wait(&ldm->waits, waiter, WAIT_FOR_REDO, 0);
    durability_ask_for_space(&ldm->pipeline->durability, &runner->block, ldm->pipeline->lasting.log);
    return true;
}

/* Runs a request that has its lock, or needs none. Only a transaction's shared and exclusive claims outlast
 * that. True if it must wait again, for redo space. */
static bool finish(struct ldm *runner, struct ldm *owner, const struct request *request, struct claim *claim,
                   struct waiter *waiter)
{
    int status = BATON_OK;
    if (is_step(request))
        index_steps_run(owner, request, claim);
    /* Large replies that nobody will get are not worth the copying. */
    else if (!request_has(request, COMMAND_WRITES) && connection_is_dropped(request->connection))
        refuse(runner, request, BATON_BUFFERS_FULL);
    else if (is_in_transaction(request))
        run_in_transaction(owner, request, claim);
    else
        status = run(runner, request, NULL);

    if (status == NATIVE_NEEDS_TRANSACTION) {
        begin_lone_job(owner, request, claim);
        return false;
    }
    if (status == REDO_PENDING && wait_for_redo(runner, owner, request, &claim, waiter))
        return true;
    if (claim && (!claim->owner || claim->mode == LOCK_PEEK))
        locks_release(&owner->locks, claim);
    return false;
}

/* A step's key stays in its job, or in the buffer of the job's client. */
static struct waiter *add_waiter(struct ldm *runner, struct ldm *owner, const struct request *request)
{
    if (!is_step(request))
        return wait_queue_add(&owner->waits, request, &runner->outbox, 0);
    if (!request->job->builder)
        outbox_return_credit(&runner->outbox, &request->job->client);
    return wait_queue_add(&owner->waits, request, NULL, index_job_bytes(request->job));
}

/* Its connection has nothing before it here. `waiter` is its own, if it has one. True if it waits. */
static bool start(struct ldm *runner, struct ldm *owner, const struct request *request, struct waiter *waiter)
{
    struct lock_wish wish = wish_of(owner, request);
    if (is_in_transaction(request))
        wish.owner = local_transactions_enter(owner, request);
    if (!table_is_database(request->table) && !table_of(owner, request)) {
        refuse(runner, request, BATON_TABLE_CHANGED);
        return false;
    }
    if (!wish.owner && locks_allow(&owner->locks, &wish))
        return finish(runner, owner, request, NULL, waiter);

    struct claim *claim = locks_claim(&owner->locks, &wish);
    if (claim && claim->is_granted)
        return finish(runner, owner, request, claim, waiter);
    bool is_deadlock = claim && locks_closes_cycle(claim);
    if (!claim || is_deadlock || (!waiter && !(waiter = add_waiter(runner, owner, request)))) {
        if (claim)
            locks_release(&owner->locks, claim);
        refuse(runner, request, is_deadlock ? BATON_LOCK_TIMEOUT : BATON_TOO_MANY_OPERATIONS);
        return false;
    }
    counter_add(&runner->keyspace.tally->lock_waits, 1);
    claim->waiter = waiter;
    waiter->claim = claim;
    waiter->missing_claims = 1;
    wait_queue_wait(&owner->waits, waiter, WAIT_FOR_LOCKS,
                    wait_queue_due_ns(&owner->waits, runner->block.worker->now_ns));
    return true;
}

OFF_PATH static void admit_with_care(struct ldm *runner, struct ldm *owner, const struct request *request)
{
    if (request->dialect == DIALECT_NATIVE || !wait_queue_holds(&owner->waits, request->connection))
        start(runner, owner, request, NULL);
    else if (!wait_queue_add(&owner->waits, request, &runner->outbox, 0))
        refuse(runner, request, BATON_TOO_MANY_OPERATIONS);
}

/* Whether it can run at once: it is in no transaction, its key is not locked, and nothing of its connection
 * waits. */
static bool is_clear(const struct ldm *owner, const struct request *request)
{
    if (likely(owner->locks.table.count == 0 && !owner->waits.held))
        return !is_in_transaction(request);
    struct key_name name = lock_name_of(owner, request);
    return !is_in_transaction(request) && !locks_find(&owner->locks, &name) &&
           atomic_load_explicit(&request->connection->hold_count, memory_order_relaxed) == 0;
}

static void admit(struct ldm *runner, struct ldm *owner, const struct request *request)
{
    if (unlikely(!is_clear(owner, request) || run(runner, request, NULL) < 0))
        admit_with_care(runner, owner, request);
}

void key_requests_admit(struct ldm *runner, struct ldm *owner, const struct request *request)
{
    if (unlikely(connection_is_dropped(request->connection)))
        admit_with_care(runner, owner, request);
    else
        admit(runner, owner, request);
}

HOT_LOOP size_t key_requests_serve(struct ldm *ldm, const struct request *requests, size_t count)
{
    if (unlikely(connection_is_dropped(requests->connection))) {
        admit_with_care(ldm, ldm, requests);
        return 1;
    }
    struct worker *worker = ldm->block.worker;
    struct prefetcher prefetcher = prefetcher_start(ldm->pipeline, requests, count);
    size_t done = 0;
    while (done < count && !worker->is_overdue) {
        prefetcher_advance(&prefetcher, done);
        size_t end = MIN(done + PREFETCH_GROUP, count);
        bool reads_long_rows = ldm->outbox.last_length > LONG_REPLY_BYTES;
        do {
            if (unlikely(reads_long_rows))
                prefetcher_fetch_whole_row(&prefetcher, done + 1);
            admit(ldm, ldm, &requests[done++]);
        } while (done < end && !worker->is_overdue);
        if (done % OPERATIONS_FOR_A_QUOTA_CHECK == 0 && done < count)
            stopwatch_read(&ldm->stopwatch);
    }
    return done;
}

size_t key_requests_serve_steps(struct ldm *ldm, const struct request *steps, size_t count)
{
    struct prefetcher prefetcher = prefetcher_start(ldm->pipeline, steps, count);
    size_t done = 0;
    for (; done < count && !ldm->block.worker->is_overdue; done++) {
        prefetcher_advance(&prefetcher, done);
        if (done + INDEX_JOBS_AHEAD < count) {
            index_job_prefetch(steps[done + INDEX_JOBS_AHEAD].job);
            index_job_prefetch_parts(steps[done + INDEX_JOBS_AHEAD / 2].job);
        }
        start(ldm, ldm, &steps[done], NULL);
        if ((done + 1) % OPERATIONS_FOR_A_QUOTA_CHECK == 0)
            worker_check_quota(ldm->block.worker);
    }
    return done;
}

void key_requests_start_step(struct ldm *ldm, const struct request *step)
{
    start(ldm, ldm, step, NULL);
}

void key_requests_resume(struct ldm *ldm, struct waiter *waiter)
{
    const struct request *request = &waiter->request;
    bool waits = false;
    if (waiter->missing_claims) {
        locks_release(&ldm->locks, waiter->claim);
        refuse(ldm, request, BATON_LOCK_TIMEOUT);
    } else {
        waits = waiter->claim ? finish(ldm, ldm, request, waiter->claim, waiter)
                              : start(ldm, ldm, request, waiter);
    }
    if (!waits)
        wait_queue_remove(&ldm->waits, waiter);
}
