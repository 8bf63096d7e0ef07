#include "blocks/main/checkpointer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "blocks/main/durable.h"
#include "disk/record.h"

/* Redo is kept from the begin of one checkpoint to the end of the next, which is two spans. */
#define SPAN_OF_SIZE 0.4
#define LIMIT_OF_SIZE 0.9
/* Little data is cheap to copy, and a short log keeps its directory small and its restart quick. */
#define SPAN_BYTES_MIN (32 * MIB)
#define SPAN_OF_DATA 4

#define USUAL_JOB_BYTES (256 * KIB)

#define ADJUST_EVERY_NS (20 * NS_PER_MS)
#define DURATION_NS_MAX (300 * NS_PER_SECOND)
#define AWAITED_BYTES_PER_SECOND (100 * MIB)

enum { JOBS_MAX = 16, JOBS_SHARE_OF_DATA = 32, WAITERS_MAX = 1024, REST_OF_DURATION = 10 };

void checkpointer_init(struct durable *durable)
{
    struct checkpointer *checkpointer = &durable->checkpointer;
    unsigned partition_count = durable->pipeline->store.partition_count;
    checkpointer->cursors = memory_need(partition_count * sizeof *checkpointer->cursors);
    checkpointer->has_finished = memory_need(partition_count * sizeof *checkpointer->has_finished);
    STAILQ_INIT(&checkpointer->handed_back);
    STAILQ_INIT(&checkpointer->for_this);
    STAILQ_INIT(&checkpointer->for_next);
    pacer_init(&checkpointer->pacer);
}

void checkpointer_destroy(struct durable *durable)
{
    struct checkpointer *checkpointer = &durable->checkpointer;
    STAILQ_CONCAT(&checkpointer->for_this, &checkpointer->for_next);
    for (struct checkpoint_waiter *waiter; (waiter = STAILQ_FIRST(&checkpointer->for_this)); free(waiter))
        STAILQ_REMOVE_HEAD(&checkpointer->for_this, in_queue);
    for (unsigned i = 0; i < durable->pipeline->store.partition_count; i++)
        copy_cursor_rewind(&checkpointer->cursors[i]);
    free(checkpointer->cursors);
    free(checkpointer->has_finished);
}

void checkpointer_on_request(struct durable *durable, const struct request *request)
{
    struct checkpointer *checkpointer = &durable->checkpointer;
    if (checkpointer->waiter_count == WAITERS_MAX) {
        durable_refuse(durable, request, BATON_BUSY, "too many requests are waiting for a checkpoint");
        return;
    }
    struct checkpoint_waiter *waiter = memory_need(sizeof *waiter);
    waiter->request = *request;
    outbox_detach(durable->outbox, &waiter->request);
    STAILQ_INSERT_TAIL(&checkpointer->for_next, waiter, in_queue);
    checkpointer->waiter_count++;
}

static double span_bytes(const struct redo_space *space)
{
    return MIN((double)counter_get(&space->size) * SPAN_OF_SIZE,
               (double)MAX(counter_get(&space->data_bytes) * SPAN_OF_DATA, SPAN_BYTES_MIN));
}

/* On a full disk, a checkpoint is how the space of deleted data comes back. */
static bool is_due(const struct durable *durable)
{
    const struct redo_space *space = durable->space;
    uint64_t used = counter_get(&space->used);
    bool has_rested = durable_now_ns(durable) >= durable->checkpointer.rest_until_ns;
    if (durable->checkpointer.waiter_count)
        return true;
    if (atomic_load(&space->needs_rewrite))
        return durable_now_ns(durable) >= durable->checkpointer.rewrite_at_ns;
    if (atomic_load(&space->has_no_checkpoints))
        return has_rested;
    return (double)used >= span_bytes(space) || (redo_space_is_full(space) && used && has_rested);
}

static void set_share(struct durable *durable, unsigned per_mille)
{
    if (!durable->pipeline->settings->background_cpu_share)
        atomic_store_explicit(&durable->pipeline->background_per_mille, per_mille, memory_order_relaxed);
}

static void begin(struct durable *durable)
{
    struct checkpointer *checkpointer = &durable->checkpointer;
    checkpointer->state = CHECKPOINT_BEGINNING;
    checkpointer->has_failed = false;
    checkpointer->is_rewrite = atomic_load(&durable->space->needs_rewrite);
    checkpointer->began_ns = durable_now_ns(durable);
    checkpointer->used_at_begin = counter_get(&durable->space->used);
    checkpointer->adjust_at_ns = checkpointer->began_ns + ADJUST_EVERY_NS;
    STAILQ_CONCAT(&checkpointer->for_this, &checkpointer->for_next);
    for (unsigned i = 0; i < durable->pipeline->store.partition_count; i++) {
        copy_cursor_rewind(&checkpointer->cursors[i]);
        checkpointer->has_finished[i] = false;
    }
    pacer_begin(&checkpointer->pacer);
    set_share(durable, (unsigned)checkpointer->pacer.per_mille);
    durable_submit(durable, durable_create_job(durable, IO_CHECKPOINT_BEGIN));
}

/* Like the rows, the dictionary is read only after io has fixed where replay will start. Until then an epoch
 * with a newer one may still pass. */
static void begin_copying(struct durable *durable)
{
    struct io_job *job = durable_create_job(durable, IO_CHECKPOINT_WRITE);
    record_write_dictionary(&job->bytes, buffer_bytes(&durable->dictionary));
    durable_submit(durable, job);
    durable->checkpointer.jobs_out++;
    durable->checkpointer.state = CHECKPOINT_COPYING;
}

static void answer(struct durable *durable, const struct request *request, uint64_t size,
                   uint64_t duration_ns)
{
    const struct checkpointer *checkpointer = &durable->checkpointer;
    if (checkpointer->has_failed) {
        int status = atomic_load(&durable->space->needs_rewrite) ? BATON_FILES_LOST : BATON_REDO_FULL;
        durable_refuse(durable, request, status, checkpointer->failure.message);
        return;
    }
    buffer_printf(outbox_begin(durable->outbox, request),
                  "{\"checkpoints\":%" PRIu64 ",\"epoch\":%" PRIu64 ",\"bytes\":%" PRIu64
                  ",\"duration_ms\":%" PRIu64 "}",
                  checkpointer->completed, checkpointer->end_epoch, size, duration_ns / NS_PER_MS);
    outbox_end(durable->outbox, request, BATON_OK, 0);
}

static void note_failed_rewrite(struct durable *durable, uint64_t duration_ns)
{
    struct checkpointer *checkpointer = &durable->checkpointer;
    checkpointer->failed_rewrites++;
    checkpointer->rewrite_at_ns = durable_now_ns(durable) + MAX(duration_ns, NS_PER_SECOND);
    if (strcmp(checkpointer->obstacle.message, checkpointer->failure.message) != 0)
        log_error("can't write the files anew, and a stop would lose the data; the node keeps trying: %s",
                  checkpointer->failure.message);
    checkpointer->obstacle = checkpointer->failure;
}

static void end(struct durable *durable, uint64_t size)
{
    struct checkpointer *checkpointer = &durable->checkpointer;
    uint64_t duration_ns = durable_now_ns(durable) - checkpointer->began_ns;
    checkpointer->state = CHECKPOINT_IDLE;
    checkpointer->completed += !checkpointer->has_failed;
    checkpointer->rest_until_ns =
        durable_now_ns(durable) + MAX(duration_ns * REST_OF_DURATION, NS_PER_SECOND);
    if (!atomic_exchange(&durable->space->has_no_checkpoints, checkpointer->has_failed) &&
        checkpointer->has_failed && !atomic_load(&durable->space->needs_rewrite))
        log_warning("a checkpoint was given up, and the last one stands: %s", checkpointer->failure.message);
    if (!checkpointer->has_failed)
        *checkpointer->obstacle.message = '\0';
    else if (checkpointer->is_rewrite)
        note_failed_rewrite(durable, duration_ns);
    set_share(durable, BACKGROUND_PER_MILLE_DEFAULT);

    for (struct checkpoint_waiter *waiter; (waiter = STAILQ_FIRST(&checkpointer->for_this)); free(waiter)) {
        STAILQ_REMOVE_HEAD(&checkpointer->for_this, in_queue);
        checkpointer->waiter_count--;
        answer(durable, &waiter->request, size, duration_ns);
    }
}

/* The next in turn that has rows left, or NULL. */
static struct block *next_copying_ldm(struct durable *durable)
{
    struct checkpointer *checkpointer = &durable->checkpointer;
    const struct shape *shape = durable->pipeline->shape;
    for (unsigned tried = 0; !checkpointer->has_failed && tried < shape->counts[BLOCK_LDM]; tried++) {
        unsigned index = checkpointer->next_ldm++ % shape->counts[BLOCK_LDM];
        if (!checkpointer->has_finished[index])
            return shape->blocks[BLOCK_LDM][index];
    }
    return NULL;
}

/* Each job may come to hold the largest value. Two let the ldms and the disk work side by side. */
static unsigned count_jobs_allowed(const struct pipeline *pipeline)
{
    const struct heap_pool *heaps = &pipeline->store.heaps;
    size_t job_bytes = MAX(atomic_load(&heaps->largest_bytes), 1);
    size_t bytes =
        MIN(MAX(heaps->expected_bytes / JOBS_SHARE_OF_DATA, 2 * job_bytes), heaps->spare_bytes / 2);
    return (unsigned)MIN(MAX(bytes / job_bytes, 1), MIN(pipeline->shape->counts[BLOCK_LDM] + 2, JOBS_MAX));
}

/* Room that is never written costs nothing. If the ldms had to make it, each thread's heap would keep the
 * pages of its own copy. */
static struct io_job *create_copying_job(struct durable *durable)
{
    struct io_job *job = durable_create_job(durable, IO_CHECKPOINT_WRITE);
    size_t largest_bytes = atomic_load(&durable->pipeline->store.heaps.largest_bytes);
    job->cursors = durable->checkpointer.cursors;
    if (largest_bytes > USUAL_JOB_BYTES && !buffer_reserve(&job->bytes, USUAL_JOB_BYTES + largest_bytes))
        buffer_free(&job->bytes);
    return job;
}

/* The few jobs that go round are all the memory that a checkpoint takes, and they hold the ldms to the disk's
 * pace. */
static void keep_copying(struct durable *durable)
{
    struct checkpointer *checkpointer = &durable->checkpointer;
    unsigned jobs_max = count_jobs_allowed(durable->pipeline);
    for (struct block *ldm; checkpointer->jobs_out < jobs_max && (ldm = next_copying_ldm(durable));) {
        struct io_job *job = create_copying_job(durable);
        durable_signal_post(durable->main, ldm,
                            (struct durable_signal){.kind = SIGNAL_COPY_ROWS, .job = job});
        checkpointer->jobs_out++;
    }
    if (checkpointer->jobs_out)
        return;
    if (checkpointer->has_failed) {
        end(durable, 0);
    } else {
        checkpointer->state = CHECKPOINT_ENDING;
        checkpointer->end_epoch = durable_hurry(durable);
    }
}

static void write_copied(struct durable *durable, struct io_job *job)
{
    if (job->bytes.length) {
        durable_submit(durable, job);
    } else {
        durable_destroy_job(job);
        durable->checkpointer.jobs_out--;
    }
}

void checkpointer_on_copied(struct durable *durable, const struct durable_signal *signal)
{
    durable->checkpointer.has_finished[signal->ldm] |= signal->is_finished;
    write_copied(durable, signal->job);
}

void checkpointer_on_job_done(struct durable *durable, struct io_job *job)
{
    struct checkpointer *checkpointer = &durable->checkpointer;
    if (job->has_failed && !checkpointer->has_failed) {
        checkpointer->has_failed = true;
        checkpointer->failure = job->failure;
    }
    if (job->task == IO_CHECKPOINT_BEGIN)
        begin_copying(durable);
    else if (job->task == IO_CHECKPOINT_WRITE)
        checkpointer->jobs_out--;
    else
        end(durable, job->size);
    durable_destroy_job(job);
}

void checkpointer_take_back(struct durable *durable, struct io_jobs *jobs)
{
    STAILQ_CONCAT(&durable->checkpointer.handed_back, jobs);
}

void checkpointer_on_reshape(struct durable *durable)
{
    struct checkpointer *checkpointer = &durable->checkpointer;
    memset(checkpointer->has_finished, 0,
           durable->pipeline->store.partition_count * sizeof *checkpointer->has_finished);
    for (struct io_job *job; (job = STAILQ_FIRST(&checkpointer->handed_back));) {
        STAILQ_REMOVE_HEAD(&checkpointer->handed_back, in_queue);
        write_copied(durable, job);
    }
}

double checkpointer_progress(const struct durable *durable)
{
    uint64_t sum = 0;
    unsigned count = durable->pipeline->store.partition_count;
    for (unsigned i = 0; durable->checkpointer.state != CHECKPOINT_IDLE && i < count; i++)
        sum += counter_get(&durable->checkpointer.cursors[i].per_million);
    return (double)sum / 1e6 / count;
}

/* Half of what is left is there from the start, and progress earns the rest. So writers who outrun the
 * checkpoint meet many short waits, and not one long one at its end. */
uint64_t checkpointer_redo_allowed(const struct durable *durable)
{
    const struct checkpointer *checkpointer = &durable->checkpointer;
    if (checkpointer->state == CHECKPOINT_IDLE || atomic_load(&durable->space->has_no_checkpoints))
        return UINT64_MAX;
    double left = MAX(
        (double)counter_get(&durable->space->size) * LIMIT_OF_SIZE - (double)checkpointer->used_at_begin, 0);
    return checkpointer->used_at_begin + (uint64_t)(left * (1 + checkpointer_progress(durable)) / 2);
}

/* Someone who waits for it gets it in about the time that a slow disk would take. */
static double time_spent(const struct durable *durable)
{
    const struct checkpointer *checkpointer = &durable->checkpointer;
    const struct redo_space *space = durable->space;
    double awaited_ns = (double)counter_get(&space->data_bytes) / AWAITED_BYTES_PER_SECOND * NS_PER_SECOND;
    double allowed_ns = checkpointer->waiter_count || checkpointer->is_rewrite
                            ? MAX(awaited_ns, NS_PER_SECOND)
                            : DURATION_NS_MAX;
    double logged = (double)counter_get(&space->used) - (double)checkpointer->used_at_begin;
    return MAX(logged / span_bytes(space),
               (double)(durable_now_ns(durable) - checkpointer->began_ns) / allowed_ns);
}

static uint64_t pace(struct durable *durable)
{
    struct checkpointer *checkpointer = &durable->checkpointer;
    if (durable_now_ns(durable) >= checkpointer->adjust_at_ns) {
        struct pacer_reading reading = {.progress = checkpointer_progress(durable),
                                        .spent = time_spent(durable)};
        set_share(durable, pacer_adjust(&checkpointer->pacer, reading));
        checkpointer->adjust_at_ns = durable_now_ns(durable) + ADJUST_EVERY_NS;
    }
    return checkpointer->adjust_at_ns;
}

uint64_t checkpointer_advance(struct durable *durable)
{
    struct checkpointer *checkpointer = &durable->checkpointer;
    if (checkpointer->state == CHECKPOINT_COPYING)
        keep_copying(durable);
    if (checkpointer->state == CHECKPOINT_IDLE && is_due(durable))
        begin(durable);
    if (checkpointer->state == CHECKPOINT_ENDING &&
        atomic_load(&durable->epochs->on_disk) >= checkpointer->end_epoch) {
        checkpointer->state = CHECKPOINT_COMMITTING;
        durable_submit(durable, durable_create_job(durable, IO_CHECKPOINT_COMMIT));
    }
    if (checkpointer->state == CHECKPOINT_IDLE && atomic_load(&durable->space->needs_rewrite))
        return checkpointer->rewrite_at_ns;
    return checkpointer->state == CHECKPOINT_COPYING ? pace(durable) : CLOCK_NEVER;
}
