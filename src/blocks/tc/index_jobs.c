#include "blocks/tc/index_jobs.h"

#include "tables/unique_entries.h"

/* Each try has lost a race with a commit. Or the clock has gone back, and an entry outlives its row. */
enum { LOOKUP_TRIES_MAX = 100 };
enum { LOCK_FLAGS = REQUEST_LOCKS_SHARED | REQUEST_LOCKS_EXCLUSIVE };

static void post(struct tc *tc, struct index_job *job, const struct request *step)
{
    struct block *ldm = pipeline_owner(tc->pipeline, step->hash);
    if (job->transaction)
        transactions_enlist(job->transaction, ldm, request_has(step, COMMAND_WRITES));
    *(struct request *)block_post(&tc->block, ldm) = *step;
}

static void send_step(struct tc *tc, struct index_job *job, enum operation operation, struct key_name name,
                      unsigned flags)
{
    flags |= index_job_may_fail(job);
    post(tc, job,
         &(struct request){.kind = SIGNAL_INDEX_STEP,
                           .dialect = DIALECT_NATIVE,
                           .opcode = operation,
                           .connection = job->client.connection,
                           .hash = name.hash,
                           .key = name.key.data,
                           .key_length = (uint32_t)name.key.length,
                           .flags = (uint8_t)(flags | (job->transaction ? REQUEST_IN_TRANSACTION : 0)),
                           .table = name.table,
                           .job = job});
}

static struct key_name entry_name(const struct tc *tc, uint32_t index, struct bytes key)
{
    return (struct key_name){index, key_hash(&tc->pipeline->store.hasher, key), key};
}

static bool fails_transaction(const struct index_job *job, int status)
{
    return index_job_is_lone(job)
               ? status != BATON_OK
               : request_fails_transaction(&job->client, status, job->purpose != JOB_LOOKS_UP);
}

/* A lone one is answered by its transaction's end. */
static void end(struct tc *tc, struct index_job *job, int status)
{
    struct transaction *transaction = job->transaction;
    int failure = transaction && fails_transaction(job, status) ? status : BATON_OK;
    if (!index_job_is_lone(job))
        index_job_end(job, &tc->outbox, status, 0);
    if (transaction)
        transactions_end_operation(tc, transaction, failure);
}

/* Writers lock the row before its entries. So a lookup locks only the row, unless there is none. */
static void find_entry(struct tc *tc, struct index_job *job, bool locks_entry)
{
    uint32_t index;
    memcpy(&index, request_value(&job->client).data, sizeof index);
    job->stage = JOB_AT_ENTRY;
    job->locks_entry = locks_entry;
    job->arguments = bytes_of(&job->client.table, sizeof job->client.table);
    send_step(tc, job, OP_TABLE_READ_UNIQUE, entry_name(tc, index, request_key(&job->client)),
              locks_entry ? job->client.flags & LOCK_FLAGS : 0);
}

static void read_row(struct tc *tc, struct index_job *job)
{
    struct key_name name = {
        .table = job->client.table,
        .key = bytes_of(job->row.data + sizeof name.hash, job->row.length - sizeof name.hash)};
    memcpy(&name.hash, job->row.data, sizeof name.hash);
    job->stage = JOB_AT_ROW;
    job->arguments = bytes_of(job->client.key, job->client.key_length + job->client.value_length);
    send_step(tc, job, OP_ENTRY_READ_ROW, name, job->client.flags & LOCK_FLAGS);
}

static void go_on_looking(struct tc *tc, struct index_job *job, int status)
{
    bool is_at_entry = job->stage == JOB_AT_ENTRY, has_missed = status == BATON_NO_SUCH_ROW;
    if (is_at_entry && status == BATON_OK)
        read_row(tc, job);
    else if (is_at_entry && has_missed && (job->client.flags & LOCK_FLAGS) && !job->locks_entry)
        find_entry(tc, job, true);
    else if (!is_at_entry && has_missed && ++job->tries < LOOKUP_TRIES_MAX)
        find_entry(tc, job, false);
    else
        end(tc, job, status);
}

static void change_next_entry(struct tc *tc, struct index_job *job)
{
    struct entry_change change = unique_entries_next_change(&job->changes, &job->changes_done);
    job->stage = JOB_AT_ENTRY;
    job->arguments = buffer_bytes(&job->row);
    send_step(tc, job, change.adds ? OP_ENTRY_ADD : OP_ENTRY_REMOVE, entry_name(tc, change.index, change.key),
              0);
}

/* For a write that has failed in a transaction that goes on. */
static void undo_next(struct tc *tc, struct index_job *job)
{
    if (job->changes_undone == job->changes_done) {
        job->stage = JOB_UNDOES_ROW;
        send_step(tc, job, OP_LOCK_ONLY, request_key_name(&job->client), 0);
        return;
    }
    struct entry_change change = unique_entries_next_change(&job->changes, &job->changes_undone);
    job->stage = JOB_UNDOES_ENTRY;
    send_step(tc, job, OP_LOCK_ONLY, entry_name(tc, change.index, change.key), 0);
}

static void go_on_writing(struct tc *tc, struct index_job *job, int status)
{
    if (index_job_is_at_entry(job) && status == BATON_TABLE_CHANGED)
        status = BATON_OK; /* the index was dropped */

    if (job->stage == JOB_UNDOES_ROW || (job->stage == JOB_UNDOES_ENTRY && status != BATON_OK)) {
        end(tc, job, status == BATON_OK ? job->status : BATON_TRANSACTION_ABORTED);
    } else if (job->stage == JOB_UNDOES_ENTRY) {
        undo_next(tc, job);
    } else if (status == BATON_OK && job->changes_done < job->changes.length) {
        change_next_entry(tc, job);
    } else if (status == BATON_OK || job->stage == JOB_AT_ROW || fails_transaction(job, status)) {
        end(tc, job, status);
    } else {
        job->status = status;
        undo_next(tc, job);
    }
}

static void on_step_done(struct tc *tc, struct index_job *job)
{
    if (index_job_is_lone(job) && !job->transaction)
        job->transaction = transactions_adopt(tc, job, pipeline_owner(tc->pipeline, job->client.hash));
    if (job->transaction)
        transactions_add_up(job->transaction, &job->outcome);

    if (job->transaction && !transactions_is_running(job->transaction))
        end(tc, job, BATON_TRANSACTION_ABORTED);
    else if (job->purpose == JOB_LOOKS_UP)
        go_on_looking(tc, job, job->step_status);
    else
        go_on_writing(tc, job, job->step_status);
}

static struct index_job *job_of(const struct signal *signal)
{
    return ((const struct index_job_signal *)signal)->job;
}

void index_jobs_on_steps_done(struct tc *tc, const struct signal *signals, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (i + INDEX_JOBS_AHEAD < count) {
            index_job_prefetch(job_of(&signals[i + INDEX_JOBS_AHEAD]));
            index_job_prefetch_parts(job_of(&signals[i + INDEX_JOBS_AHEAD / 2]));
        }
        on_step_done(tc, job_of(&signals[i]));
    }
}

void index_jobs_start(struct tc *tc, struct transaction *transaction, const struct request *request)
{
    bool is_lookup = request->kind == SIGNAL_LOOKUP_REQUEST;
    struct index_job *job = index_job_create(is_lookup ? JOB_LOOKS_UP : JOB_WRITES, request, &tc->block, 0);
    if (unlikely(!job)) {
        outbox_refuse(&tc->outbox, request, BATON_BUFFERS_FULL);
        if (transaction)
            transactions_end_operation(tc, transaction, BATON_BUFFERS_FULL);
        return;
    }
    job->name = job->transaction = transaction;
    if (is_lookup)
        find_entry(tc, job, false);
    else
        post(tc, job, (struct request[]){index_job_row_step(job)});
}
