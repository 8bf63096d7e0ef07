#include "blocks/main/recovery.h"

#include <baton/wire.h>
#include <inttypes.h>

#include "base/log.h"
#include "blocks/main/durable.h"

/* A read ends with a whole epoch, however large. So few are ahead unless they turn out small. */
#define SMALL_READ_BYTES MIB

enum { READS_AHEAD_MIN = 2, READS_AHEAD_MAX = 12 };

/* A read may take twice the largest value, and a tight mapping limit leaves room for that only once. */
static unsigned count_reads_allowed(const struct durable *durable)
{
    return durable->pipeline->store.heaps.spare_bytes < 2 * BATON_VALUE_BYTES_MAX ? 1 : READS_AHEAD_MAX;
}

void recovery_begin(struct durable *durable)
{
    uint64_t now_ns = worker_read_clock(durable->main->worker);
    durable->recovery = (struct recovery){.began_ns = now_ns, .reported_ns = now_ns};
    durable_submit(durable, durable_create_job(durable, IO_OPEN));
}

static void fail(struct recovery *recovery, const struct failure *failure)
{
    if (!atomic_load(&recovery->has_failed))
        recovery->failure = *failure;
    atomic_store(&recovery->has_failed, true);
}

static void fail_on_directory(struct durable *durable, const char *fault, const char *detail)
{
    struct failure failure;
    failure_set(&failure, "DataDir %s %s%s", durable->pipeline->outside.disk->path, fault, detail);
    fail(&durable->recovery, &failure);
}

static void begin_loading(struct durable *durable, const struct survey *survey)
{
    struct recovery *recovery = &durable->recovery;
    struct failure flaw;
    if (!durable_take_dictionary(durable, buffer_bytes(&survey->catalog.dictionary), &flaw)) {
        fail_on_directory(durable, "is damaged: ", flaw.message);
        return;
    }
    if (survey->manifest.cluster_id && !durable->pipeline->membership) {
        fail_on_directory(durable, "belongs to a node group, which may have gone on without it; ",
                          "set Arbiter, or add --leave-cluster to make it a node on its own");
        return;
    }
    recovery->survey = survey;
    atomic_store(&durable->epochs->open, survey->epoch + 1);
    atomic_store(&durable->epochs->on_disk, survey->epoch);
    /* A node of a group has yet to learn what is committed. */
    if (!durable->pipeline->membership)
        atomic_store(&durable->epochs->released, MAX(survey->epoch, atomic_load(&durable->epochs->released)));
    durable_signal_broadcast(
        durable->main, durable->pipeline->shape, BLOCK_LDM,
        (struct durable_signal){.kind = SIGNAL_LOAD_BEGIN, .epoch = survey->epoch + 1, .survey = survey});
    for (; recovery->jobs_out < MIN(READS_AHEAD_MIN, count_reads_allowed(durable)); recovery->jobs_out++)
        durable_submit(durable, durable_create_job(durable, IO_REPLAY));
}

static void give_to_ldms(struct durable *durable, struct io_job *job)
{
    struct recovery *recovery = &durable->recovery;
    recovery->has_read_all |= job->is_last;
    if (!recovery->has_read_all && job->bytes.length <= SMALL_READ_BYTES &&
        recovery->jobs_out < count_reads_allowed(durable)) {
        recovery->jobs_out++;
        durable_submit(durable, durable_create_job(durable, IO_REPLAY));
    }
    job->awaited_ldms = durable->pipeline->shape->counts[BLOCK_LDM];
    durable_signal_broadcast(durable->main, durable->pipeline->shape, BLOCK_LDM,
                             (struct durable_signal){.kind = SIGNAL_LOAD_ROWS, .job = job});
}

static void report_progress(struct durable *durable, double progress)
{
    struct recovery *recovery = &durable->recovery;
    recovery->progress = progress;
    if (durable_now_ns(durable) < recovery->reported_ns + NS_PER_SECOND)
        return;
    recovery->reported_ns = durable_now_ns(durable);
    log_notice("recovery: %.0f%% loaded", progress * 100);
}

void recovery_on_loaded(struct durable *durable, const struct durable_signal *signal)
{
    struct recovery *recovery = &durable->recovery;
    struct io_job *job = signal->job;
    if (signal->is_malformed)
        fail_on_directory(durable, "is damaged: ", "a row doesn't fit its table");
    if (--job->awaited_ldms || atomic_load(&recovery->has_failed) || durable->is_stopping)
        return;
    report_progress(durable, job->progress);
    if (!recovery->has_read_all &&
        (job->bytes.length <= SMALL_READ_BYTES || recovery->jobs_out <= READS_AHEAD_MIN)) {
        durable_submit(durable, job);
        return;
    }
    durable_destroy_job(job);
    if (--recovery->jobs_out == 0)
        durable_submit(durable, durable_create_job(durable, IO_RESUME));
}

static void succeed(struct durable *durable)
{
    struct recovery *recovery = &durable->recovery;
    const struct survey *survey = recovery->survey;
    if (durable->pipeline->store.partitions[0]->ledger && !durable->pipeline->sharding) {
        fail_on_directory(durable, "holds one shard of a cluster; ",
                          "set Sharded=true, or start it without an Arbiter and with --leave-cluster to make "
                          "it a node on its own");
        return;
    }
    if (survey->torn)
        log_notice("recovery: dropped a torn tail: the last write to the redo log, which a crash cut short "
                   "before it was synced");
    if (survey->epoch || survey->manifest.checkpoint_file)
        log_notice("recovery: loaded up to epoch %" PRIu64 " in %.2f s", survey->epoch,
                   (double)(durable_now_ns(durable) - recovery->began_ns) / NS_PER_SECOND);
    if (survey->head.position > survey->manifest.synced)
        durable_signal_post(durable->main, durable->pipeline->lasting.log,
                            (struct durable_signal){.kind = SIGNAL_TAIL_UNMARKED});
    eviction_raise_ceiling(&durable->pipeline->store);
    recovery->progress = 1;
    recovery->has_succeeded = true;
    atomic_store_explicit(&durable->pipeline->admission.is_loading, false, memory_order_release);
    durable->applied_position = survey->head.position;
    if (durable->pipeline->membership)
        durable_signal_post(durable->main, durable->pipeline->lasting.rep,
                            (struct durable_signal){.kind = SIGNAL_LOADED, .survey = survey});
    else
        atomic_store_explicit(&durable->pipeline->admission.is_guarded, false, memory_order_release);
}

void recovery_on_job_done(struct durable *durable, struct io_job *job)
{
    if (job->has_failed) {
        fail(&durable->recovery, &job->failure);
    } else if (job->task == IO_REPLAY) {
        give_to_ldms(durable, job);
        return;
    } else if (job->task == IO_OPEN) {
        begin_loading(durable, job->survey);
    } else {
        succeed(durable);
    }
    durable_destroy_job(job);
}
