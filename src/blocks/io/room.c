#include "blocks/io/room.h"

#include "base/log.h"

#define SIZE_MIN MIB
#define RESERVE_BYTES_MAX (2 * MIB)
#define AHEAD_BYTES_MIN MIB
#define ASSESS_EVERY_BYTES (256 * KIB)

void room_init(struct room *room, const struct pipeline *pipeline)
{
    *room = (struct room){.pipeline = pipeline};
    pthread_mutex_init(&room->lock, NULL);
    counter_set(&room->size, pipeline->settings->redo_log_size);
}

void room_destroy(struct room *room)
{
    storage_close(room->storage);
    pthread_mutex_destroy(&room->lock);
}

/* A long epoch pays for a header in each frame, and a segment's end cuts a frame short. */
static uint64_t needed_for(const struct room *room, uint64_t claimed, bool only_frees)
{
    return claimed + claimed / 256 + (only_frees ? 0 : counter_get(&room->reserve));
}

/* io lowers `allocated` before it releases an epoch's claims, and this reads them in the other order. */
bool room_try_claim(struct room *room, size_t bytes, bool only_frees)
{
    uint64_t claimed = atomic_fetch_add(&room->claimed, bytes) + bytes;
    if (needed_for(room, claimed, only_frees) <= atomic_load(&room->allocated))
        return true;
    room_release(room, bytes);
    return false;
}

void room_release(struct room *room, size_t bytes)
{
    atomic_fetch_sub(&room->claimed, bytes);
}

void room_publish(struct room *room)
{
    struct storage_space space = storage_space(room->storage);
    atomic_store(&room->allocated, space.redo_end - space.redo_head);
    counter_set(&room->used, space.redo_head - space.redo_start);
}

/* Rows take no more in a checkpoint than in memory, or in the files that they could be replayed from. */
static uint64_t estimate_data_bytes(const struct room *room, const struct storage_space *space)
{
    uint64_t in_memory = 0;
    for (unsigned i = 0; i < room->pipeline->store.partition_count; i++)
        in_memory += counter_get(&room->pipeline->store.partitions[i]->arena.used_bytes);
    return MIN(in_memory,
               space->checkpoint + space->redo_head - space->redo_start + atomic_load(&room->claimed));
}

static void set_short(struct room *room, bool is_short)
{
    const char *path = room->storage->disk->path;
    if (atomic_exchange(&room->is_short, is_short) == is_short)
        return;
    if (is_short)
        log_warning(
            "the disk under DataDir %s is full, but for what checkpoints need: writes are refused until you "
            "delete data or add space; reads and deletes go on",
            path);
    else
        log_notice("the disk under DataDir %s has space again", path);
}

/* The next checkpoint must fit beside this one, and the one after it beside the next. Redo gets half of the
 * rest. */
static void foresee(struct room *room)
{
    struct storage_space space = storage_space(room->storage);
    struct disk *disk = room->storage->disk;
    uint64_t data = estimate_data_bytes(room, &space);
    uint64_t checkpoints = data + (data - MIN(data, space.checkpoint)) + data / 16 + 2 * ASSESS_EVERY_BYTES;
    int64_t pool =
        (int64_t)(disk->calls->free_bytes(disk) + space.unfinished + space.redo_files - checkpoints);

    uint64_t size_max = room->pipeline->settings->redo_log_size;
    uint64_t size_min = MIN(MAX(data / 8, SIZE_MIN), size_max);
    uint64_t size = MIN((uint64_t)MAX(pool / 2, (int64_t)size_min), size_max);
    room->storage->redo_bytes_max = size;
    room->spare_bytes = pool - (int64_t)MAX(space.redo_files, size_min);
    room->assessed_at = space.redo_head;
    counter_set(&room->size, size);
    counter_set(&room->reserve, MIN(size / 16, RESERVE_BYTES_MAX));
    counter_set(&room->data_bytes, data);
    set_short(room, room->spare_bytes < 0);
}

static bool grow(struct room *room, uint64_t bytes, enum storage_bound bound)
{
    struct failure failure;
    enum storage_outcome outcome = storage_grow(room->storage, bytes, bound, &failure);
    if (outcome == STORAGE_BROKEN)
        fail_fast("%s", failure.message);
    if (outcome == STORAGE_FULL && !atomic_load(&room->is_stuck))
        log_warning("%s", failure.message);
    atomic_store(&room->is_stuck, outcome == STORAGE_FULL);
    room_publish(room);
    return atomic_load(&room->allocated) >= bytes;
}

bool room_force(struct room *room, uint64_t bytes)
{
    return grow(room, bytes, STORAGE_UNBOUNDED);
}

static uint64_t wanted_ahead(const struct room *room, size_t epoch_bytes)
{
    return counter_get(&room->reserve) + MAX(AHEAD_BYTES_MIN, 4 * epoch_bytes);
}

void room_assess(struct room *room, size_t epoch_bytes)
{
    foresee(room);
    grow(room, wanted_ahead(room, epoch_bytes), STORAGE_BOUNDED);
}

bool room_needs_assessing(const struct room *room, size_t epoch_bytes)
{
    return epoch_bytes >= ASSESS_EVERY_BYTES ||
           room->storage->redo.head.position - room->assessed_at >= ASSESS_EVERY_BYTES;
}

/* New data needs its space three times: in redo, and in two checkpoints. */
static bool grow_and_claim(struct room *room, size_t bytes, bool only_frees)
{
    foresee(room);
    if (!only_frees && room->spare_bytes < 3 * (int64_t)bytes)
        return false;
    enum storage_bound bound = atomic_load(&room->has_no_checkpoints) ? STORAGE_BOUNDED : STORAGE_UNBOUNDED;
    while (!room_try_claim(room, bytes, only_frees))
        if (!grow(room, needed_for(room, atomic_load(&room->claimed) + bytes, only_frees), bound))
            return false;
    return true;
}

bool room_claim(struct room *room, size_t bytes, bool only_frees)
{
    if (room_try_claim(room, bytes, only_frees))
        return true;
    if (atomic_load(&room->is_stuck))
        return false;
    pthread_mutex_lock(&room->lock);
    bool is_claimed = grow_and_claim(room, bytes, only_frees);
    pthread_mutex_unlock(&room->lock);
    return is_claimed;
}
