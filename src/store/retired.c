#include "store/retired.h"

#include <stdlib.h>

#include "base/hints.h"
#include "base/memory.h"

/* A call frees only so many batches, which bounds its time. */
enum { BATCH_BLOCKS = 510, BATCHES_FOR_A_CALL = 4 };

/* Below the least, a writer would often wait for the readers. */
#define BYTES_MAX_LEAST (64 * KIB)
#define BYTES_MAX_MOST (64 * MIB)

struct retired_batch {
    STAILQ_ENTRY(retired_batch) link;
    size_t count;
    struct {
        void *memory;
        size_t size;
    } blocks[BATCH_BLOCKS];
};

void retired_set_limit(struct retired *retired, size_t bytes_max)
{
    retired->bytes_max = MIN(MAX(bytes_max, BYTES_MAX_LEAST), BYTES_MAX_MOST);
}

void retired_init(struct retired *retired, size_t bytes_max, retired_release *release, void *context)
{
    *retired = (struct retired){.release = release, .context = context};
    retired_set_limit(retired, bytes_max);
    STAILQ_INIT(&retired->fresh);
    STAILQ_INIT(&retired->waiting);
    STAILQ_INIT(&retired->expired);
}

/* There is one grace period at a time, for all that was retired before it. */
static void advance_grace(struct retired *retired)
{
    /* Pairs with the store that ends the grace period. */
    if (!STAILQ_EMPTY(&retired->waiting) && atomic_load_explicit(&retired->has_ended, memory_order_acquire))
        STAILQ_CONCAT(&retired->expired, &retired->waiting);
    if (STAILQ_EMPTY(&retired->waiting) && !STAILQ_EMPTY(&retired->fresh)) {
        STAILQ_CONCAT(&retired->waiting, &retired->fresh);
        atomic_store(&retired->has_ended, false);
        retired->periods->begin(retired->periods, &retired->has_ended);
    }
}

bool retired_reclaim(struct retired *retired)
{
    advance_grace(retired);
    for (int i = 0; i < BATCHES_FOR_A_CALL && !STAILQ_EMPTY(&retired->expired); i++) {
        struct retired_batch *batch = STAILQ_FIRST(&retired->expired);
        STAILQ_REMOVE_HEAD(&retired->expired, link);
        for (size_t j = 0; j < batch->count; j++) {
            retired->bytes -= batch->blocks[j].size;
            retired->release(retired->context, batch->blocks[j].memory, batch->blocks[j].size);
        }
        free(batch);
    }
    return retired->bytes > 0;
}

void retired_wait_until_at_most(struct retired *retired, size_t bytes)
{
    while (retired_reclaim(retired) && retired->bytes > bytes)
        if (STAILQ_EMPTY(&retired->expired))
            retired->periods->await(retired->periods, &retired->has_ended);
}

void retired_add(struct retired *retired, struct grace_periods *periods, void *memory, size_t size)
{
    if (unlikely(retired->bytes > retired->bytes_max))
        retired_wait_until_at_most(retired, retired->bytes_max);
    struct retired_batch *batch = STAILQ_FIRST(&retired->fresh);
    if (!batch || batch->count == BATCH_BLOCKS) {
        batch = memory_need(sizeof *batch);
        STAILQ_INSERT_HEAD(&retired->fresh, batch, link);
    }
    batch->blocks[batch->count].memory = memory;
    batch->blocks[batch->count++].size = size;
    retired->periods = periods;
    retired->bytes += size;
}

void retired_destroy(struct retired *retired)
{
    retired_wait_until_at_most(retired, 0);
}
