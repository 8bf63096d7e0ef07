#include "store/retired.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/require.h"

/* The second bounds the time of one call. */
enum { BATCH_BLOCKS = 510, BATCHES_FOR_A_CALL = 4 };

struct retired_batch {
    STAILQ_ENTRY(retired_batch) link;
    atomic_bool has_ended;
    size_t count;
    struct {
        void *memory;
        size_t size;
    } blocks[BATCH_BLOCKS];
};

void retired_init(struct retired *retired)
{
    *retired = (struct retired){0};
    STAILQ_INIT(&retired->waiting);
}

static void begin_grace(struct retired *retired)
{
    if (!retired->filling)
        return;
    STAILQ_INSERT_TAIL(&retired->waiting, retired->filling, link);
    retired->periods->begin(retired->periods, &retired->filling->has_ended);
    retired->filling = NULL;
}

void retired_add(struct retired *retired, struct grace_periods *periods, void *memory, size_t size)
{
    if (!retired->filling)
        retired->filling = memory_need(sizeof *retired->filling);
    struct retired_batch *batch = retired->filling;
    batch->blocks[batch->count].memory = memory;
    batch->blocks[batch->count].size = size;
    retired->periods = periods;
    retired->bytes += size;
    if (++batch->count == BATCH_BLOCKS)
        begin_grace(retired);
}

bool retired_reclaim(struct retired *retired, retired_release *release, void *context)
{
    if (STAILQ_EMPTY(&retired->waiting))
        begin_grace(retired);
    for (int i = 0; i < BATCHES_FOR_A_CALL; i++) {
        struct retired_batch *batch = STAILQ_FIRST(&retired->waiting);
        /* Pairs with the store that ends the grace period. */
        if (!batch || !atomic_load_explicit(&batch->has_ended, memory_order_acquire))
            break;
        STAILQ_REMOVE_HEAD(&retired->waiting, link);
        for (size_t j = 0; j < batch->count; j++) {
            retired->bytes -= batch->blocks[j].size;
            release(context, batch->blocks[j].memory, batch->blocks[j].size);
        }
        free(batch);
    }
    return retired->bytes > 0;
}

void retired_destroy(struct retired *retired, retired_release *release, void *context)
{
    begin_grace(retired);
    while (retired_reclaim(retired, release, context))
        retired->periods->await(retired->periods, &STAILQ_FIRST(&retired->waiting)->has_ended);
}
