#include "blocks/ldm/index_steps.h"

#include "commands/access.h"
#include "tables/unique_entries.h"

static int list_changes(struct index_job *job, const struct access *access, const struct row *old_row)
{
    const struct table_format *format = table_fragment_format(access->cursor.fragment);
    const struct row *rows[] = {job->purpose == JOB_BUILDS ? NULL : old_row, access->row};
    if (rows[0] == rows[1] || format->unique_count == 0)
        return BATON_OK;
    struct tuple tuples[2];
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i])
            tuples[i] = tuple_of_row(format, rows[i]);
    int status = unique_entries_list_changes(rows[0] ? &tuples[0] : NULL, rows[1] ? &tuples[1] : NULL,
                                             job->built_index, &job->changes);
    int64_t deadline_ms = access->row ? row_deadline(access->row) : NO_DEADLINE;
    buffer_append(&job->row, bytes_of(&deadline_ms, sizeof deadline_ms));
    unique_entries_write_value(access->key, &job->row);
    return status == BATON_OK && job->row.failed ? BATON_BUFFERS_FULL : status;
}

static int run(struct ldm *ldm, const struct request *step, struct lock *lock, struct buffer *reply)
{
    struct index_job *job = step->job;
    struct key_name name = request_key_name(step);
    struct access access;
    bool has_table = access_open(&access, &ldm->keyspace, &name);
    job->epoch = MAX(job->epoch, access_awaited_epoch(&access));
    if (!has_table)
        return BATON_TABLE_CHANGED;
    if (lock) {
        access_enter_transaction(&access, lock);
        lock->is_of_an_entry = table_fragment_format(access.cursor.fragment)->id == 0;
    }
    const struct row *old_row = access.row;
    struct call call = request_call(step);
    call.arguments = job->arguments;
    int status = call.command->run(&access, &call, reply);
    if (status == BATON_OK && job->stage == JOB_AT_ROW && job->purpose != JOB_LOOKS_UP)
        status = list_changes(job, &access, old_row);
    return status;
}

static int run_into_job(struct ldm *ldm, const struct request *step, struct lock *lock)
{
    struct index_job *job = step->job;
    bool finds_row = job->purpose == JOB_LOOKS_UP && job->stage == JOB_AT_ENTRY;
    struct buffer *reply = finds_row ? &job->row : &job->reply;
    if (finds_row)
        buffer_clear(reply);
    int status = run(ldm, step, lock, reply);
    return reply->failed ? BATON_BUFFERS_FULL : status;
}

static void run_in_transaction(struct ldm *ldm, const struct request *step, struct claim *claim)
{
    struct index_job *job = step->job;
    bool undoes = job->stage == JOB_UNDOES_ENTRY || job->stage == JOB_UNDOES_ROW;
    struct local_operation operation = local_transactions_begin_operation(ldm, claim, undoes);
    int status = run_into_job(ldm, step, operation.lock);
    if (status != BATON_OK && operation.lock)
        local_transactions_undo(ldm, &operation);
    index_job_end_step(job, &ldm->block, status,
                       local_transactions_end_operation(ldm, &operation, step->flags & REQUEST_MAY_FAIL));
}

void index_steps_run(struct ldm *ldm, const struct request *step, struct claim *claim)
{
    struct index_job *job = step->job;
    counter_add(&ldm->keyspace.tally->operations, job->stage == JOB_AT_ROW && job->purpose != JOB_BUILDS);
    if (step->flags & REQUEST_IN_TRANSACTION)
        run_in_transaction(ldm, step, claim);
    else
        index_job_end_step(job, &ldm->block, run_into_job(ldm, step, NULL), (struct transaction_signal){0});
    if (unlikely(ldm->keyspace.was_heavy || step->value_length >= HEAVY_BYTES)) {
        ldm->keyspace.was_heavy = false;
        worker_check_quota(ldm->block.worker);
    }
}
