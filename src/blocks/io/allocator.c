#include "blocks/io/allocator.h"

#include "base/log.h"

#define SIZE_MIN MIB
#define RESERVE_BYTES_MAX (2 * MIB)
#define AHEAD_BYTES_MIN MIB
#define ASSESS_EVERY_BYTES (256 * KIB)

void allocator_publish(struct allocator *allocator)
{
    struct storage_space space = storage_space(allocator->storage);
    atomic_store(&allocator->space->allocated, space.redo_end - space.redo_head);
    counter_set(&allocator->space->head, space.redo_head);
    counter_set(&allocator->space->used, space.redo_head - space.redo_start);
}

/* Rows take no more in a checkpoint than in memory, or in the files that they could be replayed from. */
static uint64_t estimate_data_bytes(const struct allocator *allocator, const struct storage_space *space)
{
    uint64_t in_memory = store_used_bytes(&allocator->pipeline->store);
    return MIN(in_memory, space->checkpoint + space->redo_head - space->redo_start +
                              atomic_load(&allocator->space->claimed));
}

static void set_short(struct allocator *allocator, bool is_short)
{
    const char *path = allocator->storage->disk->path;
    if (atomic_exchange(&allocator->space->is_short, is_short) == is_short)
        return;
    if (is_short)
        log_warning("the disk under DataDir %s is full, apart from the space that checkpoints need: writes "
                    "are refused until you delete data or add space; reads and deletes go on",
                    path);
    else
        log_notice("the disk under DataDir %s has space again", path);
}

/* Watches and nodes that are catching up get only space that nothing else is near to needing. */
void allocator_limit_kept_redo(struct allocator *allocator)
{
    struct storage *storage = allocator->storage;
    uint64_t spare = atomic_load(&allocator->space->is_stuck) ? 0 : (uint64_t)MAX(allocator->spare_bytes, 0);
    const struct durable_state *durability = &allocator->pipeline->durability;
    uint64_t watched_from = counter_get(&durability->watched_from),
             fed_from = counter_get(&durability->fed_from);
    kept_redo_limit(&storage->kept, MIN(watched_from, fed_from), MIN(storage->redo_bytes_max, spare / 4));
}

/* The next checkpoint must fit beside this one, and the one after it beside the next. Redo gets half of the
 * rest. */
static void plan_space(struct allocator *allocator)
{
    struct storage_space space = storage_space(allocator->storage);
    struct disk *disk = allocator->storage->disk;
    uint64_t data = estimate_data_bytes(allocator, &space);
    uint64_t checkpoints = data + (data - MIN(data, space.checkpoint)) + data / 16 + 2 * ASSESS_EVERY_BYTES;
    int64_t pool = (int64_t)(disk->calls->free_bytes(disk) + space.unfinished + space.redo_files +
                             allocator->storage->kept.bytes - checkpoints);

    uint64_t size_max = allocator->pipeline->settings->redo_log_size;
    uint64_t size_min = MIN(MAX(data / 8, SIZE_MIN), size_max);
    uint64_t size = MIN((uint64_t)MAX(pool / 2, (int64_t)size_min), size_max);
    allocator->storage->redo_bytes_max = size;
    allocator->spare_bytes = pool - (int64_t)MAX(space.redo_files, size_min);
    allocator->assessed_at = space.redo_head;
    counter_set(&allocator->space->size, size);
    counter_set(&allocator->space->reserve, MIN(size / 16, RESERVE_BYTES_MAX));
    counter_set(&allocator->space->data_bytes, data);
    set_short(allocator, allocator->spare_bytes < 0);
    allocator_limit_kept_redo(allocator);
}

static bool grow(struct allocator *allocator, uint64_t bytes, enum storage_bound bound)
{
    struct failure failure;
    if (allocator->storage->files == STORAGE_LOST)
        return false;
    enum storage_outcome outcome = storage_grow(allocator->storage, bytes, bound, &failure);
    if (outcome == STORAGE_FULL && allocator->storage->kept.count) {
        kept_redo_release(&allocator->storage->kept);
        outcome = storage_grow(allocator->storage, bytes, bound, &failure);
    }
    if (outcome == STORAGE_BROKEN)
        storage_stop_node(&failure);
    if (outcome == STORAGE_FULL && !atomic_load(&allocator->space->is_stuck))
        log_warning("%s", failure.message);
    atomic_store(&allocator->space->is_stuck, outcome == STORAGE_FULL);
    allocator_publish(allocator);
    return atomic_load(&allocator->space->allocated) >= bytes;
}

bool allocator_make_room(struct allocator *allocator, uint64_t record_bytes, uint64_t epoch_count)
{
    uint64_t bytes = redo_bytes_on_disk_max(record_bytes, epoch_count);
    return atomic_load(&allocator->space->allocated) >= bytes || grow(allocator, bytes, STORAGE_UNBOUNDED);
}

static uint64_t wanted_ahead(const struct allocator *allocator, size_t epoch_bytes)
{
    return redo_space_reserved(allocator->space, REDO_FOR_DATA) + MAX(AHEAD_BYTES_MIN, 4 * epoch_bytes);
}

void allocator_assess(struct allocator *allocator, size_t epoch_bytes)
{
    plan_space(allocator);
    grow(allocator, wanted_ahead(allocator, epoch_bytes), STORAGE_BOUNDED);
}

bool allocator_needs_assessing(const struct allocator *allocator, size_t epoch_bytes)
{
    return epoch_bytes >= ASSESS_EVERY_BYTES ||
           allocator->storage->redo.head.position - allocator->assessed_at >= ASSESS_EVERY_BYTES;
}

/* New data needs its space three times: in redo, and in two checkpoints. */
static bool grow_for(struct allocator *allocator, uint64_t bytes, enum redo_use use)
{
    struct redo_space *space = allocator->space;
    if (use == REDO_FOR_DATA && allocator->spare_bytes < 3 * (int64_t)bytes)
        return false;
    enum storage_bound bound = atomic_load(&space->has_no_checkpoints) ? STORAGE_BOUNDED : STORAGE_UNBOUNDED;
    return grow(allocator, redo_space_needed(space, bytes, use), bound);
}

void allocator_serve_claims(struct allocator *allocator)
{
    struct redo_space *space = allocator->space;
    atomic_store(&allocator->pipeline->durability.is_space_wanted, false);
    plan_space(allocator);
    for (enum redo_use use = 0; use < REDO_USE_COUNT; use++) {
        uint64_t bytes = atomic_exchange(&space->wanted[use], 0);
        if (bytes && !grow_for(allocator, bytes, use))
            atomic_store(&space->refused[use], MIN(bytes, atomic_load(&space->refused[use])));
    }
}

void allocator_forget_refusals(struct allocator *allocator)
{
    for (enum redo_use use = 0; use < REDO_USE_COUNT; use++)
        atomic_store(&allocator->space->refused[use], UINT64_MAX);
}
