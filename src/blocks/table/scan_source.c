#include "blocks/table/scan_source.h"

#include "blocks/ldm/ldm.h"
#include "blocks/table/scan_memory.h"

/* Most slices fit in this without growing. */
#define FIRST_ROWS_BYTES (16 * KIB - 1)

/* False, with the old charge standing, if there is no room. */
static bool charge(struct scan_source *source, struct pipeline *pipeline)
{
    size_t held = source->rows.capacity + source->progress.last_row.capacity;
    if (held > source->charged_bytes && !scan_memory_take(pipeline, held - source->charged_bytes))
        return false;
    if (held < source->charged_bytes)
        scan_memory_give(pipeline, source->charged_bytes - held);
    source->charged_bytes = held;
    return true;
}

void scan_source_fill(struct ldm *ldm, struct scan_source *source)
{
    struct pipeline *pipeline = ldm->pipeline;
    bool takes_all = source->partition == ALL_OWN_PARTITIONS;
    struct partition *const *partitions =
        takes_all ? ldm->partitions : &pipeline->store.partitions[source->partition];
    size_t count = takes_all ? ldm->partition_count : 1;

    buffer_reserve(&source->rows, FIRST_ROWS_BYTES);
    struct scan_output output = {&source->rows, source->rows_wanted, source->is_for_merge, 0};
    source->status = scan_slice_run(source->spec, partitions, count, &source->progress, &output);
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
    counter_add(&ldm->block.counters.operations, 1);
    ldm->block.worker->has_long_work |= !source->progress.has_ended && output.row_count < output.rows_wanted;
    worker_check_quota(ldm->block.worker);
}

struct bytes scan_source_sort_values(const struct scan_source *source)
{
    const uint8_t *next = source->rows.data + source->taken_length;
    uint32_t length = 0;
    if (!source->is_for_merge)
        return bytes_of(next, 0);
    memcpy(&length, next, sizeof length);
    return bytes_of(next + sizeof length, length);
}

struct bytes scan_source_take_row(struct scan_source *source)
{
    struct bytes sort_values = scan_source_sort_values(source);
    const uint8_t *row = sort_values.data + sort_values.length;
    struct baton_wire_batch_row header;
    memcpy(&header, row, sizeof header);
    size_t length = sizeof header + header.key_length + header.value_length;
    source->taken_length = (size_t)(row - source->rows.data) + length;
    source->row_count--;
    return bytes_of(row, length);
}

struct bytes scan_source_take_all(struct scan_source *source)
{
    require(!source->is_for_merge);
    source->row_count = 0;
    return bytes_of(source->rows.data + source->taken_length, source->rows.length - source->taken_length);
}

void scan_source_empty(struct scan_source *source, struct pipeline *pipeline)
{
    buffer_free(&source->rows);
    source->taken_length = source->row_count = 0;
    size_t kept_bytes = MIN(source->charged_bytes, source->progress.last_row.capacity);
    scan_memory_give(pipeline, source->charged_bytes - kept_bytes);
    source->charged_bytes = kept_bytes;
}

void scan_source_destroy(struct scan_source *source, struct pipeline *pipeline)
{
    buffer_free(&source->progress.last_row);
    scan_source_empty(source, pipeline);
}
