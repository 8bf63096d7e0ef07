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
#define BYTES_PER_SECOND_MIN MIB
#define AWAITED_BYTES_PER_SECOND (100 * MIB)

enum { JOBS_MAX = 16, JOBS_MEMORY_DIVISOR = 32, WAITERS_MAX = 1024, REST_FACTOR = 10 };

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

static uint64_t time_to_write_ns(const struct durable *durable, double bytes_per_second)
{
    double seconds = (double)counter_get(&durable->space->data_bytes) / bytes_per_second;
    return (uint64_t)(MAX(seconds, 1) * NS_PER_SECOND);
}

/* The checkpoint that is running must end before the waiter's own begins, so the two share its time. */
static void hurry_for(struct durable *durable, const struct checkpoint_waiter *waiter)
{
    struct checkpointer *checkpointer = &durable->checkpointer;
    double left = 1 - checkpointer_progress(durable),
           time_ns = (double)(waiter->end_by_ns - durable_now_ns(durable));
    checkpointer->end_by_ns =
        MIN(checkpointer->end_by_ns, durable_now_ns(durable) + (uint64_t)(time_ns * left / (1 + left)));
    checkpointer->is_urgent |= waiter->is_urgent;
}

/* A request that names no time is allowed about as long as a slow disk would take, even on a busy node. */
void checkpointer_on_request(struct durable *durable, const struct request *request)
{
    struct checkpointer *checkpointer = &durable->checkpointer;
    struct bytes value = request_value(request);
    uint32_t within_ms = 0;
    if (value.length != 0 && value.length != sizeof within_ms) {
        durable_refuse(durable, request, BATON_BAD_REQUEST,
                       "the value of a CHECKPOINT request must be empty, or four bytes: the milliseconds "
                       "that it may take");
        return;
    }
    if (checkpointer->waiter_count == WAITERS_MAX) {
        durable_refuse(durable, request, BATON_BUSY, "too many requests are waiting for a checkpoint");
        return;
    }
    bytes_copy((uint8_t *)&within_ms, value);
    struct checkpoint_waiter *waiter = memory_need(sizeof *waiter);
    waiter->request = *request;
    waiter->is_urgent = within_ms == 0 && request->opcode != NODE_BGSAVE;
    waiter->end_by_ns =
        durable_now_ns(durable) +
        (within_ms ? within_ms * NS_PER_MS : time_to_write_ns(durable, AWAITED_BYTES_PER_SECOND));
    if (request->opcode == NODE_BGSAVE)
        outbox_reply(durable->outbox, request, BATON_OK, bytes_of_string("+Background saving started\r\n"),
                     0);
    else
        outbox_detach(durable->outbox, &waiter->request);
    STAILQ_INSERT_TAIL(&checkpointer->for_next, waiter, in_queue);
    checkpointer->waiter_count++;
    if (checkpointer->state != CHECKPOINT_IDLE)
        hurry_for(durable, waiter);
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

static void plan_end(struct durable *durable)
{
    struct checkpointer *checkpointer = &durable->checkpointer;
    checkpointer->is_urgent = checkpointer->is_rewrite;
    checkpointer->end_by_ns = CLOCK_NEVER;
    if (checkpointer->is_rewrite)
        checkpointer->end_by_ns =
            checkpointer->began_ns + time_to_write_ns(durable, AWAITED_BYTES_PER_SECOND);
    else if (STAILQ_EMPTY(&checkpointer->for_this))
        checkpointer->end_by_ns =
            checkpointer->began_ns + MIN(time_to_write_ns(durable, BYTES_PER_SECOND_MIN), DURATION_NS_MAX);
    const struct checkpoint_waiter *waiter;
    STAILQ_FOREACH (waiter, &checkpointer->for_this, in_queue) {
        checkpointer->end_by_ns = MIN(checkpointer->end_by_ns, waiter->end_by_ns);
        checkpointer->is_urgent |= waiter->is_urgent;
    }
    checkpointer->spent = 0;
    checkpointer->spent_at_ns = checkpointer->began_ns;
}

static void begin(struct durable *durable)
{
    struct checkpointer *checkpointer = &durable->checkpointer;
    log_debug("a checkpoint begins");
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
    checkpointer->written_bytes = 0;
    plan_end(durable);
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
    if (request->opcode == NODE_SAVE) {
        outbox_reply(durable->outbox, request, BATON_OK, bytes_of_string("+OK\r\n"), 0);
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
    if (strcmp(checkpointer->logged_failure.message, checkpointer->failure.message) != 0)
        log_error("can't write the files anew, and a stop would lose the data; the node keeps trying: %s",
                  checkpointer->failure.message);
    checkpointer->logged_failure = checkpointer->failure;
}

static void note_success(struct durable *durable, uint64_t size, uint64_t duration_ns)
{
    log_debug("a checkpoint of %" PRIu64 " bytes has ended after %" PRIu64 " ms", size,
              duration_ns / NS_PER_MS);
    *durable->checkpointer.logged_failure.message = '\0';
    counter_set(&durable->pipeline->durability.checkpoint_unix_ms,
                (uint64_t)worker_unix_ms(durable->main->worker));
}

static void end(struct durable *durable, uint64_t size)
{
    struct checkpointer *checkpointer = &durable->checkpointer;
    uint64_t duration_ns = durable_now_ns(durable) - checkpointer->began_ns;
    checkpointer->state = CHECKPOINT_IDLE;
    checkpointer->completed += !checkpointer->has_failed;
    /* Most of a paced one's time is rest already. */
    uint64_t work_ns = MIN(duration_ns, time_to_write_ns(durable, AWAITED_BYTES_PER_SECOND));
    checkpointer->rest_until_ns = durable_now_ns(durable) + MAX(work_ns * REST_FACTOR, NS_PER_SECOND);
    if (!atomic_exchange(&durable->space->has_no_checkpoints, checkpointer->has_failed) &&
        checkpointer->has_failed && !atomic_load(&durable->space->needs_rewrite))
        log_warning("a checkpoint has failed, so the one before it and its redo are kept; the node will try "
                    "again: %s",
                    checkpointer->failure.message);
    if (!checkpointer->has_failed)
        note_success(durable, size, duration_ns);
    else if (checkpointer->is_rewrite)
        note_failed_rewrite(durable, duration_ns);
    set_share(durable, BACKGROUND_PER_MILLE_DEFAULT);

    for (struct checkpoint_waiter *waiter; (waiter = STAILQ_FIRST(&checkpointer->for_this)); free(waiter)) {
        STAILQ_REMOVE_HEAD(&checkpointer->for_this, in_queue);
        checkpointer->waiter_count--;
        if (waiter->request.opcode != NODE_BGSAVE)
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
        MIN(MAX(heaps->expected_bytes / JOBS_MEMORY_DIVISOR, 2 * job_bytes), heaps->spare_bytes / 2);
    return (unsigned)MIN(MAX(bytes / job_bytes, 1), MIN(pipeline->shape->counts[BLOCK_LDM] + 2, JOBS_MAX));
}

/* The job gets room for the largest value here, which costs nothing until it is written. If the ldms had to
 * enlarge the buffer, each thread's heap would keep pages of that size. */
static struct io_job *create_copying_job(struct durable *durable)
{
    struct io_job *job = durable_create_job(durable, IO_CHECKPOINT_WRITE);
    size_t largest_bytes = atomic_load(&durable->pipeline->store.heaps.largest_bytes);
    job->cursors = durable->checkpointer.cursors;
    job->copied_after = durable_position_in_memory(durable);
    if (largest_bytes > USUAL_JOB_BYTES && !buffer_reserve(&job->bytes, USUAL_JOB_BYTES + largest_bytes))
        buffer_free(&job->bytes);
    return job;
}

/* Progress counts rows, and a large one as done from its first byte on. So while one is being copied, only
 * the bytes tell how far it is. They err on the side of haste, since rows take more in memory than in a file.
 */
static struct pacer_reading read_pace(const struct durable *durable)
{
    const struct checkpointer *checkpointer = &durable->checkpointer;
    double data_bytes = (double)MAX(counter_get(&durable->space->data_bytes), 1);
    double written = MIN((double)checkpointer->written_bytes / data_bytes, 1);
    bool is_in_large_row = false;
    for (unsigned i = 0; i < durable->pipeline->store.partition_count; i++)
        is_in_large_row |= counter_get(&checkpointer->cursors[i].is_in_large_row) != 0;
    return (struct pacer_reading){.progress = is_in_large_row ? written
                                                              : MAX(checkpointer_progress(durable), written),
                                  .spent = checkpointer->spent};
}

static unsigned count_jobs_wanted(const struct durable *durable)
{
    const struct checkpointer *checkpointer = &durable->checkpointer;
    const struct redo_space *space = durable->space;
    enum pacer_standing standing = pacer_judge(&checkpointer->pacer, read_pace(durable));
    bool holds_writers =
        counter_get(&space->used) + atomic_load(&space->claimed) > checkpointer_redo_allowed(durable);
    if (checkpointer->is_urgent || holds_writers || redo_space_is_full(space) ||
        atomic_load(&space->has_no_checkpoints) || atomic_load(&space->needs_rewrite) ||
        standing == PACER_BEHIND)
        return count_jobs_allowed(durable->pipeline);
    return standing == PACER_IN_TIME;
}

static bool has_rows_left(const struct durable *durable)
{
    for (unsigned i = 0; i < durable->pipeline->shape->counts[BLOCK_LDM]; i++)
        if (!durable->checkpointer.has_finished[i])
            return true;
    return false;
}

/* The few jobs that go round are all the memory that a checkpoint takes, and they set the ldms' pace. */
static void keep_copying(struct durable *durable)
{
    struct checkpointer *checkpointer = &durable->checkpointer;
    unsigned jobs_max = count_jobs_wanted(durable);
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
    } else if (!has_rows_left(durable)) {
        checkpointer->state = CHECKPOINT_ENDING;
        checkpointer->end_epoch = durable_hurry(durable);
    }
}

/* The ldms give jobs back in any order, so the oldest says how far a replay may go before the next one. */
static uint64_t head_before_all_copies(const struct durable *durable)
{
    uint64_t head = durable_position_in_memory(durable);
    const struct io_job *job;
    LIST_FOREACH (job, &durable->jobs, in_all)
        if (job->cursors)
            head = MIN(head, job->copied_after);
    return head;
}

static void write_copied(struct durable *durable, struct io_job *job)
{
    if (job->bytes.length) {
        durable->checkpointer.written_bytes += job->bytes.length;
        job->synced = head_before_all_copies(durable);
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
    if (job->task == IO_CHECKPOINT_BEGIN) {
        checkpointer->state = CHECKPOINT_CATCHING_UP;
        checkpointer->start_epoch = job->epoch;
    } else if (job->task == IO_CHECKPOINT_WRITE) {
        checkpointer->jobs_out--;
    } else {
        end(durable, job->size);
    }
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

static double redo_left_at_begin(const struct durable *durable)
{
    double limit = (double)counter_get(&durable->space->size) * LIMIT_OF_SIZE;
    return MAX(limit - (double)durable->checkpointer.used_at_begin, 0);
}

/* Half of what is left is there from the start, and progress earns the rest. So writers who outrun the
 * checkpoint meet many short waits, and not one long one at its end. */
uint64_t checkpointer_redo_allowed(const struct durable *durable)
{
    const struct checkpointer *checkpointer = &durable->checkpointer;
    if (checkpointer->state == CHECKPOINT_IDLE || atomic_load(&durable->space->has_no_checkpoints))
        return UINT64_MAX;
    return checkpointer->used_at_begin +
           (uint64_t)(redo_left_at_begin(durable) * (1 + checkpointer_progress(durable)) / 2);
}

/* The time that has passed uses up its share of what was left, so a new deadline changes the pace and causes
 * no burst. Redo uses it up as well: the next checkpoint is due after a span, and writers wait before that if
 * the log was nearly full. */
static void spend_time(struct durable *durable)
{
    struct checkpointer *checkpointer = &durable->checkpointer;
    uint64_t now_ns = durable_now_ns(durable), then_ns = MIN(checkpointer->spent_at_ns, now_ns);
    double passed = now_ns < checkpointer->end_by_ns
                        ? (double)(now_ns - then_ns) / (double)(checkpointer->end_by_ns - then_ns)
                        : 1;
    double logged = (double)counter_get(&durable->space->used) - (double)checkpointer->used_at_begin;
    double loggable = MIN(span_bytes(durable->space), redo_left_at_begin(durable));
    double by_clock = checkpointer->spent + (1 - checkpointer->spent) * passed;
    double by_redo = logged < loggable ? logged / loggable : 1;
    /* If it is still behind when more redo comes, writers are outrunning it, and they may soon stop. */
    if (by_redo > by_clock)
        pacer_plan_anew(&checkpointer->pacer, read_pace(durable));
    checkpointer->spent = MAX(by_clock, by_redo);
    checkpointer->spent_at_ns = now_ns;
}

static uint64_t pace(struct durable *durable)
{
    struct checkpointer *checkpointer = &durable->checkpointer;
    if (durable_now_ns(durable) >= checkpointer->adjust_at_ns) {
        set_share(durable, pacer_adjust(&checkpointer->pacer, read_pace(durable)));
        checkpointer->adjust_at_ns = durable_now_ns(durable) + ADJUST_EVERY_NS;
    }
    return checkpointer->adjust_at_ns;
}

uint64_t checkpointer_advance(struct durable *durable)
{
    struct checkpointer *checkpointer = &durable->checkpointer;
    if (checkpointer->state == CHECKPOINT_CATCHING_UP &&
        (!membership_follows(durable->pipeline->membership) ||
         atomic_load(&durable->epochs->on_disk) >= checkpointer->start_epoch))
        begin_copying(durable);
    if (checkpointer->state == CHECKPOINT_COPYING) {
        spend_time(durable);
        keep_copying(durable);
    }
    if (checkpointer->state == CHECKPOINT_IDLE && is_due(durable))
        begin(durable);
    if (checkpointer->state == CHECKPOINT_ENDING &&
        atomic_load(&durable->epochs->on_disk) >= checkpointer->end_epoch &&
        atomic_load(&durable->epochs->released) >= checkpointer->end_epoch) {
        checkpointer->state = CHECKPOINT_COMMITTING;
        struct io_job *job = durable_create_job(durable, IO_CHECKPOINT_COMMIT);
        job->epoch = checkpointer->end_epoch;
        durable_submit(durable, job);
    }
    atomic_store_explicit(&durable->pipeline->durability.is_checkpointing,
                          checkpointer->state != CHECKPOINT_IDLE, memory_order_relaxed);
    if (checkpointer->state == CHECKPOINT_IDLE && atomic_load(&durable->space->needs_rewrite))
        return checkpointer->rewrite_at_ns;
    return checkpointer->state == CHECKPOINT_COPYING ? pace(durable) : CLOCK_NEVER;
}
