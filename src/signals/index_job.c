#include "signals/index_job.h"

#include "base/memory.h"

struct index_job *index_job_create(enum index_job_purpose purpose, const struct request *client,
                                   struct block *tc, size_t key_length)
{
    struct index_job *job = memory_try(sizeof *job + key_length);
    if (job)
        *job = (struct index_job){.purpose = purpose, .client = *client, .tc = tc};
    return job;
}

void index_job_destroy(struct index_job *job)
{
    free(job->reply.data);
    free(job->row.data);
    free(job->changes.data);
    free(job);
}

size_t index_job_bytes(const struct index_job *job)
{
    return sizeof *job + job->reply.capacity + job->row.capacity + job->changes.capacity;
}

struct request index_job_row_step(struct index_job *job)
{
    struct request step = job->client;
    step.kind = SIGNAL_INDEX_STEP;
    step.flags = REQUEST_IN_TRANSACTION | index_job_may_fail(job);
    step.job = job;
    job->arguments = request_value(&job->client);
    return step;
}

void index_job_end_step(struct index_job *job, struct block *ldm, int status,
                        struct transaction_signal outcome)
{
    job->step_status = status;
    job->outcome = outcome;
    *(struct index_job_signal *)block_post(ldm, job->tc) =
        (struct index_job_signal){SIGNAL_INDEX_STEP_DONE, job};
}

void index_job_end(struct index_job *job, struct outbox *outbox, int status, uint64_t epoch)
{
    if (job->builder) {
        job->status = status;
        *(struct index_job_signal *)block_post(outbox->block, job->builder) =
            (struct index_job_signal){SIGNAL_ROW_INDEXED, job};
        return;
    }
    bool has_body = status == BATON_OK || status == BATON_DUPLICATE;
    outbox_reply(outbox, &job->client, status, has_body ? buffer_bytes(&job->reply) : bytes_of(NULL, 0),
                 MAX(epoch, job->epoch));
    index_job_destroy(job);
}
