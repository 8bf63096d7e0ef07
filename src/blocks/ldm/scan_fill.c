#include "blocks/ldm/scan_fill.h"

#include "blocks/ldm/local_transactions.h"
#include "signals/scan_memory.h"

/* Most slices fit in this without growing. */
#define FIRST_ROWS_BYTES (16 * KIB - 1)

/* False, with the old charge standing, if there is no room. */
static bool charge(struct scan_source *source, struct pipeline *pipeline)
{
    size_t held = source->rows.capacity + source->progress.last_row.capacity +
                  (source->groups ? source->groups->bytes : 0);
    if (held > source->charged_bytes && !scan_memory_take(pipeline, held - source->charged_bytes))
        return false;
    if (held < source->charged_bytes)
        scan_memory_give(pipeline, source->charged_bytes - held);
    source->charged_bytes = held;
    return true;
}

void scan_fill(struct ldm *ldm, struct scan_source *source)
{
    struct pipeline *pipeline = ldm->pipeline;
    bool takes_all = source->partition == ALL_OWN_PARTITIONS;
    struct partition *const *partitions =
        takes_all ? ldm->partitions : &pipeline->store.partitions[source->partition];
    size_t count = takes_all ? ldm->partition_count : 1;

    if (!source->groups)
        buffer_reserve(&source->rows, FIRST_ROWS_BYTES);
    struct scan_output output = {&source->rows, source->rows_wanted, source->is_for_merge, 0, source->groups};
    struct scan_input input = {partitions, count, local_transactions_pending_rows(ldm, source->transaction),
                               keyspace_now_ms(&ldm->keyspace)};
    source->status = scan_slice_run(source->spec, &input, &source->progress, &output);
    if (source->status == BATON_OK && !charge(source, pipeline))
        source->status = BATON_BUFFERS_FULL;
    if (source->status == BATON_OK)
        source->row_count = output.row_count;
    else
        buffer_free(&source->rows);
    for (size_t i = 0; i < count; i++)
        source->epoch = MAX(source->epoch, counter_get(&partitions[i]->stamps.latest));

    *(struct scan_signal *)block_post(&ldm->block, source->tc) =
        (struct scan_signal){SIGNAL_SCAN_FILLED, source};
    counter_add(&ldm->keyspace.tally->operations, 1);
    ldm->block.worker->has_long_work |= !source->progress.has_ended && output.row_count < output.rows_wanted;
    worker_check_quota(ldm->block.worker);
}
