#include "blocks/durable/epochs.h"

#include <stdlib.h>

#include "blocks/durable/durable.h"
#include "blocks/send/send.h"

#define VOUCH_AFTER_NS NS_PER_SECOND

static bool replies_wait(const struct durable *durable)
{
    return durable->pipeline->settings->durability == DURABILITY_COMMIT;
}

void epochs_init(struct durable *durable)
{
    struct epochs *epochs = &durable->epochs;
    *epochs = (struct epochs){.job = durable_create_job(durable, IO_WRITE_EPOCH),
                              .close_at_ns = CLOCK_NEVER,
                              .vouch_at_ns = CLOCK_NEVER};
    STAILQ_INIT(&epochs->parts[0]);
    STAILQ_INIT(&epochs->parts[1]);
    epochs_begin(durable, 0);
}

void epochs_begin(struct durable *durable, uint64_t epoch)
{
    durable->epochs.open = epoch + 1;
    counter_set(&durable->epochs.durable, epoch);
    atomic_store(&durable->pipeline->epoch, epoch + 1);
    atomic_store(&durable->pipeline->durable_epoch, replies_wait(durable) ? epoch : UINT64_MAX);
}

void epochs_add_part(struct durable *durable, uint64_t epoch, struct redo_part *part)
{
    struct epochs *epochs = &durable->epochs;
    require(epoch == epochs->open || (epoch + 1 == epochs->open && epochs->awaited_seals));
    STAILQ_INSERT_TAIL(&epochs->parts[epoch & 1], part, in_epoch);
}

uint64_t epochs_hurry(struct durable *durable)
{
    durable->epochs.close_at_ns = 0;
    block_set_timer(durable->main, 0);
    return durable->epochs.open;
}

void epochs_on_waiting(struct durable *durable, const struct durable_signal *signal)
{
    struct epochs *epochs = &durable->epochs;
    if (signal->epoch != epochs->open)
        return;
    uint64_t interval_ns = durable->pipeline->settings->epoch_interval_ms * NS_PER_MS;
    bool is_urgent = replies_wait(durable) || signal->is_large;
    epochs->close_at_ns = MIN(epochs->close_at_ns, is_urgent ? 0 : durable_now_ns(durable) + interval_ns);
}

/* Moves the parts into the job. False if they hold no record, so that there is nothing to write. */
static bool fill_job(struct epochs *epochs, uint64_t epoch)
{
    epochs->job->epoch = epoch;
    STAILQ_CONCAT(&epochs->job->parts, &epochs->parts[epoch & 1]);
    struct redo_part *part;
    STAILQ_FOREACH (part, &epochs->job->parts, in_epoch)
        if (part->records.length)
            return true;
    return false;
}

/* Returns what they had claimed. */
static size_t free_parts(struct redo_parts *parts)
{
    size_t claimed_bytes = 0;
    for (struct redo_part *part; (part = STAILQ_FIRST(parts));) {
        STAILQ_REMOVE_HEAD(parts, in_epoch);
        claimed_bytes += part->claimed_bytes;
        buffer_free(&part->records);
        free(part);
    }
    return claimed_bytes;
}

static void release_replies(struct durable *durable)
{
    uint64_t epoch = durable->epochs.job->epoch;
    counter_set(&durable->epochs.durable, epoch);
    if (replies_wait(durable))
        send_announce_durable(durable->main, durable->pipeline, epoch);
}

void epochs_on_sealed(struct durable *durable, const struct durable_signal *signal)
{
    struct epochs *epochs = &durable->epochs;
    if (signal->part)
        epochs_add_part(durable, signal->epoch, signal->part);
    if (--epochs->awaited_seals)
        return;
    if (fill_job(epochs, signal->epoch)) {
        durable_submit(durable, epochs->job);
    } else {
        room_release(&durable->room, free_parts(&epochs->job->parts));
        release_replies(durable);
    }
}

void epochs_plan_vouch(struct durable *durable)
{
    durable->epochs.vouch_at_ns = durable_now_ns(durable) + VOUCH_AFTER_NS;
}

void epochs_on_written(struct durable *durable)
{
    free_parts(&durable->epochs.job->parts);
    epochs_plan_vouch(durable);
    release_replies(durable);
}

static void close_epoch(struct durable *durable)
{
    struct epochs *epochs = &durable->epochs;
    uint64_t closed = epochs->open++;
    epochs->close_at_ns = CLOCK_NEVER;
    epochs->job->unix_ms = worker_unix_ms(durable->main->worker);
    atomic_store(&durable->pipeline->epoch, epochs->open);
    epochs->awaited_seals =
        durable_broadcast(durable, BLOCK_LDM, (struct durable_signal){.kind = SIGNAL_SEAL, .epoch = closed});
}

uint64_t epochs_advance(struct durable *durable)
{
    struct epochs *epochs = &durable->epochs;
    if (counter_get(&epochs->durable) + 1 < epochs->open)
        return CLOCK_NEVER;
    if (epochs->close_at_ns <= durable_now_ns(durable)) {
        close_epoch(durable);
        return CLOCK_NEVER;
    }
    if (durable->is_stopping ? epochs->vouch_at_ns != CLOCK_NEVER
                             : epochs->vouch_at_ns <= durable_now_ns(durable)) {
        epochs->vouch_at_ns = CLOCK_NEVER;
        durable_submit(durable, durable_create_job(durable, IO_VOUCH));
    }
    return MIN(epochs->close_at_ns, epochs->vouch_at_ns);
}

void epochs_destroy(struct durable *durable)
{
    free_parts(&durable->epochs.job->parts);
    free_parts(&durable->epochs.parts[0]);
    free_parts(&durable->epochs.parts[1]);
}
