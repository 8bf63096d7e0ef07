#include "signals/durability.h"

#include "base/memory.h"
#include "signals/durable_signal.h"

void durability_init(struct durable_state *durability, uint64_t redo_log_size)
{
    *durability = (struct durable_state){.epochs = {.open = 1, .released = UINT64_MAX}};
    pthread_mutex_init(&durability->epochs.lock, NULL);
    STAILQ_INIT(&durability->epochs.leading_parts);
    counter_set(&durability->watched_from, UINT64_MAX);
    counter_set(&durability->fed_from, UINT64_MAX);
    redo_space_init(&durability->space, redo_log_size);
}

void durability_destroy(struct durable_state *durability)
{
    redo_parts_free(&durability->epochs.leading_parts);
    pthread_mutex_destroy(&durability->epochs.lock);
}

uint64_t epochs_add_leading_part(struct epochs *epochs, struct redo_part *part)
{
    pthread_mutex_lock(&epochs->lock);
    STAILQ_INSERT_TAIL(&epochs->leading_parts, part, in_epoch);
    uint64_t epoch = atomic_load(&epochs->open);
    pthread_mutex_unlock(&epochs->lock);
    return epoch;
}

uint64_t durability_log_records(struct durable_state *durability, struct buffer records)
{
    struct redo_part *part = memory_need(sizeof *part);
    part->records = records;
    redo_space_add_records(&durability->space, records.length);
    return epochs_add_leading_part(&durability->epochs, part);
}

uint64_t durability_log_slots(struct durable_state *durability, const struct owned_slots *owned)
{
    struct buffer records = {0};
    record_write_slots(&records, owned);
    return durability_log_records(durability, records);
}

void durability_ask_for_space(struct durable_state *durability, struct block *from, struct block *log)
{
    if (!atomic_exchange(&durability->is_space_wanted, true))
        durable_signal_post(from, log, (struct durable_signal){.kind = SIGNAL_SPACE_WANTED});
}

bool durability_has_backlog(const struct durable_state *durability)
{
    const struct redo_space *space = &durability->space;
    return atomic_load(&space->claimed) > MIN(counter_get(&space->size) / 4, durability->backlog_bytes_max);
}

bool durability_holds_writers(const struct durable_state *durability)
{
    const struct redo_space *space = &durability->space;
    uint64_t backlog = atomic_load(&space->claimed);
    /* Waiting helps only if an epoch is on its way, or will be as soon as log's thread gets to run. */
    uint64_t on_disk = atomic_load(&durability->epochs.on_disk);
    bool is_flowing = on_disk + 1 < atomic_load(&durability->epochs.open) ||
                      on_disk < atomic_load(&durability->large_epoch);
    return (is_flowing && durability_has_backlog(durability)) ||
           counter_get(&space->used) + backlog > counter_get(&space->allowed) ||
           atomic_load(&durability->is_space_wanted);
}
