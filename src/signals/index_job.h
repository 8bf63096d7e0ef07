/* An operation that takes several steps because of a unique index (tables/unique_entries.h). A row and its
 * entries may be any ldms', so tc sends the job from one to the next. Whoever holds it may use it.
 *
 *   a write    the row, then each entry that comes or goes         all in one transaction
 *   a lookup   the entry, then the row that it names               again, if the row has changed between
 *   a build    a row that is older than the index, then its entry  in one transaction
 *
 * A step is a request on one key, with the usual locks. A write that is in no transaction goes straight to
 * its ldm, as on any table. Only if it changes an entry does that ldm begin a job, and tc then commits it.
 * Such a *lone* job is a transaction of its own, and so is each job of a build. */
#pragma once

#include "signals/outbox.h"
#include "signals/transaction_signal.h"

enum index_job_purpose { JOB_WRITES, JOB_LOOKS_UP, JOB_BUILDS };
enum index_job_stage { JOB_AT_ROW, JOB_AT_ENTRY, JOB_UNDOES_ENTRY, JOB_UNDOES_ROW };

struct index_job {
    enum index_job_purpose purpose;
    enum index_job_stage stage;
    /* What it answers. A build has no client, and this only names the row. For a lone job, the key and the
     * value may be gone after the first step. */
    struct request client;
    struct block *tc;
    struct block *builder;           /* the ldm that it goes back to, in place of a client */
    struct transaction *transaction; /* tc's; NULL for a lookup on its own, and until tc has begun one */
    const void *name;                /* of that transaction, in the ldms */
    uint32_t built_index;

    struct bytes arguments; /* of the present step */
    int step_status;
    struct transaction_signal outcome; /* of that step, for the transaction's sums */
    int status;
    uint64_t epoch;

    struct buffer reply;
    /* A lookup's: the hash and the key of the row. Else the arguments of the steps on entries. */
    struct buffer row;
    struct buffer changes;               /* to entries */
    size_t changes_done, changes_undone; /* offsets */
    unsigned tries;
    bool locks_entry;
};

struct index_job_signal {
    uint8_t kind;
    struct index_job *job;
};

SIGNAL_LAYOUT(struct index_job_signal);

/* With room for `key_length` bytes behind it. NULL if there is no memory. */
struct index_job *index_job_create(enum index_job_purpose purpose, const struct request *client,
                                   struct block *tc, size_t key_length);
void index_job_destroy(struct index_job *job);
size_t index_job_bytes(const struct index_job *job);

/* The step on the row of a write or a build. */
struct request index_job_row_step(struct index_job *job);

/* For an ldm: gives the job back to tc. */
void index_job_end_step(struct index_job *job, struct block *ldm, int status,
                        struct transaction_signal outcome);
/* Answers the client and frees the job, or gives it back to its builder. */
void index_job_end(struct index_job *job, struct outbox *outbox, int status, uint64_t epoch);

/* A job has left the cache since its last step, or is in another core's. So a block that has many asks for
 * each some places ahead, and halfway there for what it points to. */
enum { INDEX_JOBS_AHEAD = 6 };

static inline void index_job_prefetch(const struct index_job *job)
{
    for (size_t at = 0; at < sizeof *job; at += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)job + at, 1);
}

static inline void index_job_prefetch_parts(const struct index_job *job)
{
    __builtin_prefetch(job->row.data);
    __builtin_prefetch(job->client.key);
}

static inline bool index_job_is_at_entry(const struct index_job *job)
{
    return job->stage == JOB_AT_ENTRY || job->stage == JOB_UNDOES_ENTRY;
}

/* REQUEST_MAY_FAIL or 0. Outside a transaction, that bit means something else. */
static inline uint8_t index_job_may_fail(const struct index_job *job)
{
    return job->client.flags & REQUEST_IN_TRANSACTION ? job->client.flags & REQUEST_MAY_FAIL : 0;
}

/* The ldms know a lone job's transaction by the job's address. */
static inline bool index_job_is_lone(const struct index_job *job)
{
    return job->name == job;
}
