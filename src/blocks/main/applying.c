#include "blocks/main/applying.h"

#include <inttypes.h>

#include "blocks/main/definitions.h"
#include "blocks/main/durable.h"

static _Noreturn void give_up(uint64_t epoch, const char *why)
{
    fail_outside("the primary's changes up to epoch %" PRIu64
                 " don't fit this node's data: %s; empty its DataDir, "
                 "and it gets a new copy",
                 epoch, why);
}

static void follow_dictionary(struct durable *durable, const struct io_job *job)
{
    struct failure flaw;
    if (!durable_take_dictionary(durable, buffer_bytes(&job->catalog.dictionary), &flaw))
        give_up(job->epoch, flaw.message);
    watchers_follow_tables(durable);
}

static void post_to_ldms(struct durable *durable, struct io_job *job)
{
    struct shape *shape = durable->pipeline->shape;
    struct durable_signal signal = {.kind = SIGNAL_APPLY, .job = job};
    job->awaited_ldms = shape->counts[BLOCK_LDM];
    shape_post_fenced(shape, durable->main, NULL, shape->blocks[BLOCK_LDM], job->awaited_ldms,
                      bytes_of(&signal, sizeof signal));
}

/* All that main sends the ldms later stands behind the ticket, so for main the epochs are applied now. `open`
 * moves last, or log would see an epoch on its way. */
void applying_begin(struct durable *durable, struct io_job *job)
{
    if (job->catalog.dictionary.length)
        follow_dictionary(durable, job);
    post_to_ldms(durable, job);
    durable->applied_position = MAX(durable->applied_position, job->position);
    atomic_store(&durable->epochs->on_disk, job->epoch);
    atomic_store(&durable->epochs->open, job->epoch + 1);
    atomic_store(&durable->epochs->released, job->epoch);
    durable_signal_broadcast(durable->main, durable->pipeline->shape, BLOCK_SEND,
                             (struct durable_signal){.kind = SIGNAL_EPOCH_DURABLE});
    durable_signal_post(durable->main, durable->pipeline->lasting.log,
                        (struct durable_signal){.kind = SIGNAL_TAIL_UNMARKED});
}

void applying_on_applied(struct durable *durable, const struct durable_signal *signal)
{
    if (signal->is_malformed)
        give_up(signal->job->epoch, "a row doesn't fit its table");
    if (--signal->job->awaited_ldms == 0)
        durable_signal_post(durable->main, durable->pipeline->lasting.rep,
                            (struct durable_signal){.kind = SIGNAL_APPLIED, .job = signal->job});
}
