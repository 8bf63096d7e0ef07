#include "disk/redo_space.h"

#include <baton/status.h>

#include "base/memory.h"

#define EMPTYING_BYTES_MAX (128 * KIB)
#define SCRIPT_RESERVE_BYTES_MAX (64 * MIB)

void redo_space_init(struct redo_space *space, uint64_t redo_log_size)
{
    *space = (struct redo_space){.transaction_bytes_max = redo_log_size / 4,
                                 .emptying_bytes = MIN(redo_log_size / 16, EMPTYING_BYTES_MAX),
                                 .size = {redo_log_size},
                                 .refused = {UINT64_MAX, UINT64_MAX, UINT64_MAX},
                                 .allowed = {UINT64_MAX}};
}

uint64_t redo_space_reserved(const struct redo_space *space, enum redo_use use)
{
    if (use == REDO_FOR_EMPTYING)
        return 0;
    return space->emptying_bytes + counter_get(&space->dictionary_bytes) +
           (use == REDO_FOR_DATA ? counter_get(&space->reserve) : 0);
}

/* Two epochs may be unwritten: the open one, and the one on its way. */
static uint64_t needed_for(const struct redo_space *space, uint64_t claimed, enum redo_use use)
{
    return redo_bytes_on_disk_max(claimed, 2) + redo_space_reserved(space, use);
}

static uint64_t script_reserve(const struct redo_space *space)
{
    return MIN(counter_get(&space->size) / 4, SCRIPT_RESERVE_BYTES_MAX);
}

static uint64_t left_for_scripts(const struct redo_space *space, enum redo_use use)
{
    return use == REDO_FOR_DATA && atomic_load(&space->running_scripts) ? script_reserve(space) : 0;
}

uint64_t redo_space_needed(const struct redo_space *space, uint64_t bytes, enum redo_use use)
{
    return needed_for(space, atomic_load(&space->claimed) + bytes + left_for_scripts(space, use), use);
}

/* Logging a change may not fail, and its records wait in a buffer. */
static bool lacks_memory(size_t bytes, enum redo_use use)
{
    return use == REDO_FOR_DATA && !memory_has_room_to_double(bytes);
}

/* io lowers `allocated` before it removes an epoch's records, and this reads them in the other order. */
static bool try_claim(struct redo_space *space, size_t bytes, enum redo_use use, uint64_t left_bytes)
{
    if (use == REDO_FOR_DATA && atomic_load_explicit(&space->is_short, memory_order_relaxed))
        return false;
    if (atomic_load(&space->has_lost_files) || lacks_memory(bytes, use))
        return false;
    uint64_t claimed = atomic_load(&space->claimed);
    do {
        if (needed_for(space, claimed + bytes + left_bytes, use) > atomic_load(&space->allocated))
            return false;
    } while (!atomic_compare_exchange_weak(&space->claimed, &claimed, claimed + bytes));
    return true;
}

bool redo_space_try_claim(struct redo_space *space, size_t bytes, enum redo_use use)
{
    uint64_t left_bytes = left_for_scripts(space, use);
    if (!try_claim(space, bytes, use, left_bytes))
        return false;
    /* A script that began meanwhile may not have seen this claim. */
    if (left_for_scripts(space, use) > left_bytes &&
        redo_space_needed(space, 0, use) > atomic_load(&space->allocated)) {
        redo_space_release(space, bytes);
        return false;
    }
    return true;
}

static int refuse_or_ask(struct redo_space *space, size_t bytes, enum redo_use use)
{
    if (atomic_load(&space->has_lost_files))
        return BATON_FILES_LOST;
    if ((use == REDO_FOR_DATA ? redo_space_is_full(space) : atomic_load(&space->is_stuck)) ||
        bytes >= atomic_load(&space->refused[use]))
        return BATON_REDO_FULL;
    uint64_t wanted = atomic_load(&space->wanted[use]);
    while (wanted < bytes && !atomic_compare_exchange_weak(&space->wanted[use], &wanted, bytes)) {
    }
    return REDO_PENDING;
}

int redo_space_claim(struct redo_space *space, size_t bytes, enum redo_use use)
{
    if (redo_space_try_claim(space, bytes, use))
        return BATON_OK;
    return lacks_memory(bytes, use) ? BATON_DATA_MEMORY_FULL : refuse_or_ask(space, bytes, use);
}

static bool is_allocated(const struct redo_space *space, uint64_t bytes)
{
    return needed_for(space, atomic_load(&space->claimed) + bytes, REDO_FOR_DATA) <=
           atomic_load(&space->allocated);
}

int redo_space_begin_script(struct redo_space *space, size_t known_bytes)
{
    uint64_t bytes = known_bytes + script_reserve(space);
    /* The second look decides. The first keeps a reserve that isn't there from refusing other writes. */
    if (is_allocated(space, bytes)) {
        atomic_fetch_add(&space->running_scripts, 1);
        if (is_allocated(space, bytes))
            return BATON_OK;
        redo_space_end_script(space);
    }
    /* Others will have claimed some more by the time that it is tried again. */
    return refuse_or_ask(space, bytes + bytes / 4, REDO_FOR_DATA);
}

bool redo_space_try_claim_for_script(struct redo_space *space, size_t bytes, enum redo_use use)
{
    return try_claim(space, bytes, use, 0);
}

void redo_space_end_script(struct redo_space *space)
{
    atomic_fetch_sub(&space->running_scripts, 1);
}

void redo_space_add_records(struct redo_space *space, size_t bytes)
{
    atomic_fetch_add(&space->claimed, bytes);
    atomic_fetch_add(&space->logged, bytes);
}

void redo_space_remove_records(struct redo_space *space, size_t bytes)
{
    atomic_fetch_sub(&space->logged, bytes);
    atomic_fetch_sub(&space->claimed, bytes);
}

bool redo_space_allows_epoch_end(const struct redo_space *space)
{
    uint64_t logged = atomic_load(&space->logged), claimed = atomic_load(&space->claimed);
    return claimed == logged ||
           needed_for(space, claimed, REDO_FOR_EMPTYING) <= atomic_load(&space->allocated);
}
