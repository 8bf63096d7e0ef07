#include "blocks/tc/scan.h"

#include "base/memory.h"
#include "base/merge_heap.h"
#include "blocks/tc/tc.h"
#include "signals/scan_memory.h"
#include "tables/sort_order.h"

enum { BATCH_ROWS_DEFAULT = 4096, BATCH_BYTES = 128 * KIB };
/* A source is asked for this many rows beyond its even share, so that one round is mostly enough. */
enum { SPARE_ROWS = 16 };

static void aim_sources(struct tc *tc, struct scan *scan)
{
    const struct pipeline *pipeline = tc->pipeline;
    int partition = scan_spec_is_ordered(&scan->spec) ? ALL_OWN_PARTITIONS : 0;
    if (scan->spec.partition_key.length)
        partition = (int)key_hash_partition(key_hash(&pipeline->store.hasher, scan->spec.partition_key),
                                            pipeline->store.partition_count);
    for (size_t i = 0; i < scan->source_count; i++)
        scan->sources[i] = (struct scan_source){.scan = scan,
                                                .spec = &scan->spec,
                                                .tc = &tc->block,
                                                .ldm = partition == ALL_OWN_PARTITIONS
                                                           ? pipeline->shape->blocks[BLOCK_LDM][i]
                                                           : pipeline->shape->owners[partition],
                                                .partition = partition,
                                                .is_for_merge = scan->source_count > 1};
}

int scan_create(struct tc *tc, const struct request *request, struct scan **made)
{
    struct bytes key = request_key(request), value = request_value(request);
    struct scan_spec spec;
    if (!scan_spec_parse(&spec, request->table, key, value))
        return BATON_BAD_REQUEST;
    size_t count =
        scan_spec_is_ordered(&spec) && key.length == 0 ? tc->pipeline->shape->counts[BLOCK_LDM] : 1;
    size_t size = sizeof(struct scan) + count * (sizeof(struct scan_source) + sizeof(void *)) + key.length +
                  value.length;
    if (!scan_memory_take(tc->pipeline, size))
        return BATON_BUFFERS_FULL;
    struct scan *scan = memory_try(size);
    if (!scan) {
        scan_memory_give(tc->pipeline, size);
        return BATON_BUFFERS_FULL;
    }

    *scan = (struct scan){.charged_bytes = size,
                          .rows_left = spec.header.limit ? spec.header.limit : UINT64_MAX,
                          .source_count = count,
                          .heap = (void **)(scan->sources + count)};
    uint8_t *key_copy = (uint8_t *)(scan->heap + count), *value_copy = bytes_copy(key_copy, key);
    bytes_copy(value_copy, value);
    require(scan_spec_parse(&scan->spec, request->table, bytes_of(key_copy, key.length),
                            bytes_of(value_copy, value.length)));
    aim_sources(tc, scan);
    *made = scan;
    return BATON_OK;
}

static void empty_batch(struct tc *tc, struct scan *scan)
{
    scan_memory_give(tc->pipeline, scan->batch.length);
    buffer_free(&scan->batch);
    scan->batch_rows = 0;
}

void scan_destroy(struct tc *tc, struct scan *scan)
{
    for (size_t i = 0; i < scan->source_count; i++)
        scan_source_destroy(&scan->sources[i], tc->pipeline);
    empty_batch(tc, scan);
    scan_memory_give(tc->pipeline, scan->charged_bytes);
    free(scan);
}

static size_t rows_wanted(const struct scan *scan)
{
    size_t batch_rows = scan->spec.header.batch_rows ? scan->spec.header.batch_rows : BATCH_ROWS_DEFAULT;
    return scan->batch.length >= BATCH_BYTES ? 0 : MIN(scan->rows_left, batch_rows - scan->batch_rows);
}

static bool needs_slice(const struct scan_source *source)
{
    return !scan_source_has_row(source) && !source->progress.has_ended;
}

static void go_to_next_partition(const struct pipeline *pipeline, struct scan_source *source)
{
    if (source->partition + 1 == (int)pipeline->store.partition_count)
        return;
    source->ldm = pipeline->shape->owners[++source->partition];
    source->progress = (struct scan_progress){0};
}

/* False unless each source has a row or has ended; until then, nobody knows which row is next. */
static bool review_sources(struct tc *tc, struct scan *scan)
{
    bool are_ready = true;
    for (struct scan_source *source = scan->sources; source < scan->sources + scan->source_count; source++) {
        scan->epoch = MAX(scan->epoch, source->epoch);
        if (scan->status == BATON_OK)
            scan->status = source->status;
        if (scan->status == BATON_OK && source->progress.index_id != scan->sources[0].progress.index_id)
            scan->status = BATON_NO_SUCH_INDEX;
        if (source->progress.has_ended && !scan_spec_is_ordered(&scan->spec) &&
            !scan->spec.partition_key.length)
            go_to_next_partition(tc->pipeline, source);
        are_ready &= !needs_slice(source);
    }
    return are_ready && scan->status == BATON_OK;
}

static bool comes_first(const void *spec, const void *a, const void *b)
{
    return sort_order_compare_written(scan_source_sort_values(a), scan_source_sort_values(b)) !=
           scan_spec_direction(spec);
}

static void add_rows(struct scan *scan, struct bytes rows, size_t count)
{
    buffer_append(&scan->batch, rows);
    scan->batch_rows += (uint32_t)count;
    scan->rows_left -= count;
}

static void merge(struct scan *scan)
{
    struct merge_heap heap = {.streams = scan->heap};
    for (size_t i = 0; i < scan->source_count; i++)
        if (scan_source_has_row(&scan->sources[i]))
            heap.streams[heap.count++] = &scan->sources[i];
    merge_heap_order(&heap, comes_first, &scan->spec);
    if (heap.count > 0)
        buffer_reserve(&scan->batch, ((struct scan_source *)heap.streams[0])->rows.length);
    while (heap.count > 0 && rows_wanted(scan) > 0) {
        struct scan_source *source = heap.streams[0];
        add_rows(scan, scan_source_take_row(source), 1);
        if (needs_slice(source))
            break;
        merge_heap_update(&heap, !scan_source_has_row(source), comes_first, &scan->spec);
    }
}

/* A lone source's slice goes in as one piece, which also leaves an idle scan nothing to hold. */
static void take_rows(struct scan *scan)
{
    size_t count = scan->sources[0].row_count;
    if (scan->source_count == 1 && count > 0 && count <= rows_wanted(scan))
        add_rows(scan, scan_source_take_all(&scan->sources[0]), count);
    else
        merge(scan);
}

bool scan_fill_batch(struct tc *tc, struct scan *scan)
{
    require(scan->sources_away == 0);
    if (review_sources(tc, scan)) {
        size_t length_before = scan->batch.length;
        take_rows(scan);
        scan_memory_force(tc->pipeline, scan->batch.length - length_before);
        if (scan->batch.failed)
            scan->status = BATON_BUFFERS_FULL;
    }
    for (size_t i = 0; scan->status == BATON_OK && i < scan->source_count; i++)
        if (!scan_source_has_row(&scan->sources[i]))
            scan_source_empty(&scan->sources[i], tc->pipeline);
    return scan_has_ended(scan) || rows_wanted(scan) == 0;
}

void scan_ask_for_slices(struct tc *tc, struct scan *scan)
{
    size_t wanted = rows_wanted(scan);
    for (struct scan_source *source = scan->sources; source < scan->sources + scan->source_count; source++) {
        if (!needs_slice(source))
            continue;
        source->rows_wanted = MIN(wanted, wanted / scan->source_count + SPARE_ROWS);
        *(struct scan_signal *)block_post(&tc->block, source->ldm) =
            (struct scan_signal){SIGNAL_SCAN_FILL, source};
        scan->sources_away++;
    }
    require(scan->sources_away > 0);
}

bool scan_has_ended(const struct scan *scan)
{
    bool has_more = false;
    for (size_t i = 0; i < scan->source_count; i++)
        has_more |= scan_source_has_row(&scan->sources[i]) || !scan->sources[i].progress.has_ended;
    return !has_more || scan->rows_left == 0 || scan->status != BATON_OK;
}

void scan_reply(struct tc *tc, struct scan *scan)
{
    struct buffer *reply = outbox_begin(&tc->outbox, &scan->request);
    if (scan->status == BATON_OK) {
        struct baton_wire_batch header = {scan_has_ended(scan) ? 0 : (uint32_t)scan->name.number,
                                          scan->batch_rows};
        buffer_append(reply, bytes_of(&header, sizeof header));
        buffer_append(reply, buffer_bytes(&scan->batch));
    }
    outbox_end(&tc->outbox, &scan->request, scan->status, scan->epoch);
    empty_batch(tc, scan);
}
