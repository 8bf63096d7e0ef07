#include "blocks/log/log.h"

#include "base/memory.h"
#include "signals/durable_signal.h"
#include "signals/io_job.h"

#define MARK_AFTER_NS NS_PER_SECOND
#define RETRY_CLOSE_NS NS_PER_MS

/* main plans checkpoints by the redo in use, and hears when that has moved by a 256th of the log's size. */
enum { NOTABLE_DIVISOR = 256 };

struct log_block {
    struct block block;
    struct pipeline *pipeline;
    struct epochs *epochs;
    bool is_stopping;

    uint64_t close_at_ns; /* CLOCK_NEVER while nobody needs the open epoch */
    unsigned awaited_seals;
    struct io_job writing;
    unsigned awaited_copies; /* of `writing`: this node's from io, and the backups' from rep */
    uint64_t writing_since_ns;
    struct tally *tally;

    /* When to write a sync marker (disk/redo_writer.h). Only an idle log needs one, since the next epoch says
     * the same. */
    uint64_t mark_at_ns;
    bool is_marking;
    struct io_job marking;

    bool wants_space, is_allocating;
    struct io_job allocating;

    uint64_t epoch_for_main; /* the last that it waits for */
    uint64_t used_told_to_main;
};

static struct log_block *log_of(struct block *block)
{
    return CONTAINER_OF(block, struct log_block, block);
}

static uint64_t now_ns(const struct log_block *log)
{
    return log->block.worker->now_ns;
}

static bool replies_wait(const struct log_block *log)
{
    return log->pipeline->settings->durability == DURABILITY_COMMIT;
}

static void submit(struct log_block *log, struct io_job *job)
{
    durable_signal_post(&log->block, log->pipeline->lasting.io,
                        (struct durable_signal){.kind = SIGNAL_IO_JOB, .job = job});
}

static void tell_main(struct log_block *log, enum signal_kind kind)
{
    durable_signal_post(&log->block, log->pipeline->lasting.main, (struct durable_signal){.kind = kind});
}

static void plan_close(struct log_block *log, uint64_t epoch, uint64_t at_ns)
{
    if (epoch == atomic_load(&log->epochs->open))
        log->close_at_ns = MIN(log->close_at_ns, at_ns);
}

static void on_redo_waiting(struct log_block *log, const struct durable_signal *signal)
{
    uint64_t interval_ns = log->pipeline->settings->epoch_interval_ms * NS_PER_MS;
    plan_close(log, signal->epoch, replies_wait(log) || signal->is_large ? 0 : now_ns(log) + interval_ns);
}

static void on_epoch_wanted(struct log_block *log, uint64_t epoch)
{
    plan_close(log, epoch, 0);
    log->epoch_for_main = MAX(log->epoch_for_main, epoch);
    if (epoch <= atomic_load(&log->epochs->on_disk))
        tell_main(log, SIGNAL_EPOCH_DURABLE);
}

/* The ticket is taken within the lock. So what follows from a leading part of the next epoch stands behind
 * the end of this one, on every ldm. */
static void close_epoch(struct log_block *log)
{
    struct shape *shape = log->pipeline->shape;
    log->close_at_ns = CLOCK_NEVER;
    log->writing.epoch = atomic_load(&log->epochs->open);
    log->writing.unix_ms = worker_unix_ms(log->block.worker);
    log->awaited_seals = shape->counts[BLOCK_LDM];
    struct durable_signal seal = {.kind = SIGNAL_SEAL, .epoch = log->writing.epoch};

    pthread_mutex_lock(&log->epochs->lock);
    STAILQ_CONCAT(&log->writing.parts, &log->epochs->leading_parts);
    atomic_store(&log->epochs->open, seal.epoch + 1);
    tickets_post(&shape->tickets, &log->block, NULL, shape->blocks[BLOCK_LDM], log->awaited_seals,
                 bytes_of(&seal, sizeof seal));
    pthread_mutex_unlock(&log->epochs->lock);
}

static void announce_on_disk(struct log_block *log)
{
    uint64_t epoch = log->writing.epoch;
    atomic_store(&log->epochs->on_disk, epoch);
    if (replies_wait(log)) {
        atomic_store(&log->epochs->released, epoch);
        durable_signal_broadcast(&log->block, log->pipeline->shape, BLOCK_SEND,
                                 (struct durable_signal){.kind = SIGNAL_EPOCH_DURABLE});
    }
    const struct redo_space *space = &log->pipeline->durability.space;
    uint64_t used = counter_get(&space->used), told = log->used_told_to_main;
    bool is_awaited =
        atomic_load(&log->epochs->is_next_awaited) && atomic_exchange(&log->epochs->is_next_awaited, false);
    if (is_awaited || epoch <= log->epoch_for_main || used < told ||
        used - told >= counter_get(&space->size) / NOTABLE_DIVISOR || redo_space_is_full(space)) {
        log->used_told_to_main = used;
        tell_main(log, SIGNAL_EPOCH_DURABLE);
    }
}

static void send_on(struct log_block *log)
{
    struct block *rep = log->pipeline->lasting.rep;
    log->awaited_copies = rep ? 2 : 1;
    if (rep)
        durable_signal_post(&log->block, rep,
                            (struct durable_signal){.kind = SIGNAL_SHIP, .job = &log->writing});
    submit(log, &log->writing);
}

static void on_copy_made(struct log_block *log)
{
    if (--log->awaited_copies)
        return;
    redo_parts_free(&log->writing.parts);
    announce_on_disk(log);
}

static void on_sealed(struct log_block *log, struct redo_part *part)
{
    if (part)
        STAILQ_INSERT_TAIL(&log->writing.parts, part, in_epoch);
    if (--log->awaited_seals)
        return;
    log->writing_since_ns = now_ns(log);
    if (STAILQ_EMPTY(&log->writing.parts))
        announce_on_disk(log);
    else
        send_on(log);
}

static void announce_space(struct log_block *log)
{
    struct durable_signal signal = {.kind = SIGNAL_SPACE_ALLOCATED};
    durable_signal_broadcast(&log->block, log->pipeline->shape, BLOCK_TC, signal);
    durable_signal_broadcast(&log->block, log->pipeline->shape, BLOCK_LDM, signal);
    tell_main(log, SIGNAL_SPACE_ALLOCATED);
}

static void count_sync(struct log_block *log, uint64_t ns)
{
    latencies_add(&log->tally->sync_latencies, ns, 1);
    if (unlikely(pipeline_counts_as_slow(log->pipeline, ns)))
        slow_log_note_event(log->pipeline, LATENCY_OF_DISK_SYNC, ns);
}

static void on_job_done(struct log_block *log, const struct io_job *job)
{
    if (job == &log->writing) {
        count_sync(log, now_ns(log) - log->writing_since_ns);
        log->mark_at_ns = now_ns(log) + MARK_AFTER_NS;
        on_copy_made(log);
    } else if (job == &log->allocating) {
        log->is_allocating = false;
        announce_space(log);
    } else {
        log->is_marking = false;
    }
}

static void close_if_due(struct log_block *log)
{
    if (log->close_at_ns > now_ns(log))
        return;
    if (log->is_stopping || redo_space_allows_epoch_end(&log->pipeline->durability.space))
        close_epoch(log);
    else
        log->close_at_ns = now_ns(log) + RETRY_CLOSE_NS;
}

static void mark_if_due(struct log_block *log)
{
    if (log->mark_at_ns == CLOCK_NEVER || (log->mark_at_ns > now_ns(log) && !log->is_stopping))
        return;
    log->mark_at_ns = CLOCK_NEVER;
    log->is_marking = true;
    submit(log, &log->marking);
}

static bool has_epoch_on_its_way(const struct log_block *log)
{
    return atomic_load(&log->epochs->on_disk) + 1 < atomic_load(&log->epochs->open);
}

/* Handlers only take note of what happened; all that follows from it is decided here. */
static void advance(struct block *block)
{
    struct log_block *log = log_of(block);
    if (log->wants_space && !log->is_allocating) {
        log->wants_space = false;
        log->is_allocating = true;
        submit(log, &log->allocating);
    }
    bool is_shut = atomic_load_explicit(&log->epochs->is_shut, memory_order_relaxed);
    if (!is_shut && !has_epoch_on_its_way(log))
        close_if_due(log);
    if (has_epoch_on_its_way(log))
        return;
    if (!log->is_marking)
        mark_if_due(log);
    block_set_timer(block, MIN(is_shut ? CLOCK_NEVER : log->close_at_ns,
                               log->is_marking ? CLOCK_NEVER : log->mark_at_ns));
}

static size_t log_execute(struct block *block, const struct signal *signals, size_t count)
{
    (void)count;
    struct log_block *log = log_of(block);
    const struct durable_signal *signal = durable_signal_of(signals);
    switch (signal->kind) {
    case SIGNAL_REDO_WAITING:
        on_redo_waiting(log, signal);
        break;
    case SIGNAL_EPOCH_WANTED:
        on_epoch_wanted(log, signal->epoch);
        break;
    case SIGNAL_SEALED:
        on_sealed(log, signal->part);
        break;
    case SIGNAL_SPACE_WANTED:
        log->wants_space = true;
        break;
    case SIGNAL_TAIL_UNMARKED:
        log->mark_at_ns = now_ns(log) + MARK_AFTER_NS;
        break;
    case SIGNAL_SHIPPED:
        on_copy_made(log);
        break;
    case SIGNAL_IO_DONE:
        on_job_done(log, signal->job);
        break;
    default:
        fail_fast("log was sent %s", signal_name(signal->kind));
    }
    advance(block);
    return 1;
}

struct block *log_block_create(struct pipeline *pipeline)
{
    static const struct block_class class = {.type = BLOCK_LOG, .execute = log_execute, .on_timer = advance};
    struct log_block *log = memory_need_aligned(sizeof *log);
    block_init(&log->block, &class, LOG_BLOCK_ID, 0);
    log->pipeline = pipeline;
    log->tally = tallies_of_block(&pipeline->tallies, LOG_BLOCK_ID);
    log->epochs = &pipeline->durability.epochs;
    log->close_at_ns = log->mark_at_ns = CLOCK_NEVER;
    log->writing = (struct io_job){.task = IO_WRITE_EPOCH, .owner = &log->block};
    log->marking = (struct io_job){.task = IO_MARK_SYNCED, .owner = &log->block};
    log->allocating = (struct io_job){.task = IO_ALLOCATE, .owner = &log->block};
    STAILQ_INIT(&log->writing.parts);
    if (replies_wait(log))
        atomic_store(&log->epochs->released, 0);
    return &log->block;
}

uint64_t log_block_shut(struct block *block)
{
    struct log_block *log = log_of(block);
    if (has_epoch_on_its_way(log))
        return 0;
    atomic_store(&log->epochs->is_shut, true);
    epochs_add_leading_part(log->epochs, memory_need(sizeof(struct redo_part)));
    close_epoch(log);
    block_flush(block);
    return log->writing.epoch;
}

void log_block_reopen(struct block *block)
{
    atomic_store(&log_of(block)->epochs->is_shut, false);
    block_set_timer(block, 0);
}

void log_block_begin_stop(struct block *block)
{
    log_of(block)->is_stopping = true;
    log_of(block)->close_at_ns = 0;
    block_set_timer(block, 0);
}

void log_block_destroy(struct block *block)
{
    redo_parts_free(&log_of(block)->writing.parts);
    block_destroy(block);
    free(log_of(block));
}
