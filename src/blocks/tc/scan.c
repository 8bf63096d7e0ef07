#include "blocks/tc/scan.h"

#include "base/merge_heap.h"
#include "blocks/tc/tc.h"
#include "signals/scan_memory.h"
#include "tables/sort_order.h"

enum { BATCH_ROWS_DEFAULT = 4096, BATCH_BYTES = 128 * KIB };
/* A source is asked for this many rows beyond its even share, so that one round is mostly enough. */
enum { SPARE_ROWS = 16 };
/* The groups of one aggregate may take a quarter of the memory for requests. */
enum { GROUPS_MEMORY_DIVISOR = 4 };
/* A source keeps its groups until they are this many, or this large. More would take tc too long at once. */
enum { MERGED_GROUPS = 256, MERGED_BYTES = 256 * KIB };

static bool merges_the_ldms(const struct scan *scan)
{
    return scan_spec_is_ordered(&scan->spec) && !scan_spec_is_aggregate(&scan->spec) &&
           scan->spec.partition_key.length == 0;
}

static size_t count_sources(const struct pipeline *pipeline, const struct scan_spec *spec)
{
    bool uses_all_ldms = scan_spec_is_ordered(spec) || scan_spec_is_aggregate(spec);
    return uses_all_ldms && spec->partition_key.length == 0 ? pipeline->shape->counts[BLOCK_LDM] : 1;
}

static int first_partition(const struct pipeline *pipeline, const struct scan *scan, size_t source)
{
    if (scan->spec.partition_key.length == 0)
        return merges_the_ldms(scan) ? ALL_OWN_PARTITIONS : (int)source;
    return (int)key_hash_partition(key_hash(&pipeline->store.hasher, scan->spec.partition_key),
                                   pipeline->store.partition_count);
}

static size_t size_of_sources(size_t count)
{
    return count * (sizeof(struct scan_source) + sizeof(void *));
}

/* False, with nothing changed, if there is no memory. */
static bool create_sources(struct pipeline *pipeline, struct scan *scan)
{
    size_t count = count_sources(pipeline, &scan->spec);
    struct scan_source *sources = scan_memory_allocate(pipeline, size_of_sources(count));
    if (!sources)
        return false;
    for (size_t i = 0; i < count; i++)
        sources[i] = (struct scan_source){.scan = scan,
                                          .spec = &scan->spec,
                                          .partition = first_partition(pipeline, scan, i),
                                          .is_for_merge = count > 1 && merges_the_ldms(scan)};
    scan->sources = sources;
    scan->source_count = count;
    scan->reshapes = pipeline->past.reshapes;
    return true;
}

static void destroy_sources(struct pipeline *pipeline, struct scan_source *sources, size_t count)
{
    for (size_t i = 0; i < count; i++)
        scan_source_destroy(&sources[i], pipeline);
    scan_memory_free(pipeline, sources, size_of_sources(count));
}

static size_t size_of_groups(const struct scan *scan)
{
    return (1 + scan->source_count) * sizeof(struct groups);
}

static bool create_groups(struct pipeline *pipeline, struct scan *scan)
{
    scan->groups = scan_memory_allocate(pipeline, size_of_groups(scan));
    for (size_t i = 0; scan->groups && i <= scan->source_count; i++)
        groups_init(&scan->groups[i], scan->spec.terms, &pipeline->store.hasher,
                    pipeline->buffers.input.limit / GROUPS_MEMORY_DIVISOR);
    for (size_t i = 0; scan->groups && i < scan->source_count; i++)
        scan->sources[i].groups = &scan->groups[1 + i];
    return scan->groups;
}

int scan_create(struct tc *tc, const struct request *request, struct scan **made)
{
    struct bytes key = request_key(request), value = request_value(request);
    struct scan_spec spec;
    if (!scan_spec_parse(&spec, request->table, key, value))
        return BATON_BAD_REQUEST;
    size_t size = sizeof(struct scan) + key.length + value.length;
    struct scan *scan = scan_memory_allocate(tc->pipeline, size);
    if (!scan)
        return BATON_BUFFERS_FULL;

    *scan =
        (struct scan){.charged_bytes = size, .rows_left = spec.header.limit ? spec.header.limit : UINT64_MAX};
    uint8_t *value_copy = bytes_copy(scan->spec_bytes, key);
    bytes_copy(value_copy, value);
    require(scan_spec_parse(&scan->spec, request->table, bytes_of(scan->spec_bytes, key.length),
                            bytes_of(value_copy, value.length)));
    if (!create_sources(tc->pipeline, scan)) {
        scan_memory_free(tc->pipeline, scan, size);
        return BATON_BUFFERS_FULL;
    }
    if (scan_spec_is_aggregate(&spec) && !create_groups(tc->pipeline, scan)) {
        scan_destroy(tc, scan);
        return BATON_BUFFERS_FULL;
    }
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
    destroy_sources(tc->pipeline, scan->sources, scan->source_count);
    if (scan->groups) {
        scan_memory_give(tc->pipeline, scan->groups->bytes);
        groups_empty(scan->groups);
        scan_memory_free(tc->pipeline, scan->groups, size_of_groups(scan));
    }
    empty_batch(tc, scan);
    scan_memory_free(tc->pipeline, scan, scan->charged_bytes);
}

/* A row is given only while no source is behind it. So all rows before the earliest source's place have been
 * given or rejected, and none after it has been given. */
static struct scan_place first_place_not_given(const struct scan *scan)
{
    struct scan_place first = {0};
    for (const struct scan_source *source = scan->sources; source < scan->sources + scan->source_count;
         source++) {
        if (scan_source_is_used_up(source))
            continue;
        struct scan_place place = scan_source_place(source);
        if (place.sort_values.length == 0)
            return place;
        if (first.sort_values.length == 0 ||
            sort_order_compare_written(first.sort_values, place.sort_values) ==
                scan_spec_direction(&scan->spec))
            first = place;
    }
    require(first.sort_values.length > 0);
    return first;
}

/* The ldms own other partitions now, so the rows that were read ahead are dropped, and read again. */
OFF_PATH static int replace_sources(struct pipeline *pipeline, struct scan *scan)
{
    struct scan_place place = first_place_not_given(scan);
    struct scan_source *old_sources = scan->sources;
    size_t old_count = scan->source_count;
    if (!create_sources(pipeline, scan))
        return BATON_BUFFERS_FULL;
    bool has_room = true;
    for (size_t i = 0; has_room && i < scan->source_count; i++)
        has_room = scan_source_start_at(&scan->sources[i], pipeline, place);
    destroy_sources(pipeline, old_sources, old_count);
    return has_room ? BATON_OK : BATON_BUFFERS_FULL;
}

static size_t rows_wanted(const struct scan *scan)
{
    size_t batch_rows = scan->spec.header.batch_rows ? scan->spec.header.batch_rows : BATCH_ROWS_DEFAULT;
    return scan->batch.length >= BATCH_BYTES ? 0 : MIN(scan->rows_left, batch_rows - scan->batch_rows);
}

static bool needs_slice(const struct scan_source *source)
{
    return !scan_source_knows_next_row(source) && !source->progress.has_ended;
}

static void go_to_next_partition(const struct pipeline *pipeline, struct scan_source *source)
{
    int next = source->partition + (int)source->scan->source_count;
    if (next >= (int)pipeline->store.partition_count)
        return;
    source->partition = next;
    /* The buffer stays, with its charge. */
    buffer_clear(&source->progress.last_row);
    source->progress =
        (struct scan_progress){.index_id = source->progress.index_id, .last_row = source->progress.last_row};
}

/* False unless each source knows its next row or has ended; until then, nobody knows which row is next. */
static bool review_sources(struct tc *tc, struct scan *scan)
{
    bool are_ready = true;
    for (struct scan_source *source = scan->sources; source < scan->sources + scan->source_count; source++) {
        scan->epoch = MAX(scan->epoch, source->epoch);
        if (scan->status == BATON_OK)
            scan->status = source->status;
        if (scan->status == BATON_OK && source->progress.index_id != scan->sources[0].progress.index_id)
            scan->status = BATON_NO_SUCH_INDEX;
        if (source->progress.has_ended && !merges_the_ldms(scan) && !scan->spec.partition_key.length)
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
    struct merge_heap heap = {.streams = (void **)(scan->sources + scan->source_count)};
    for (size_t i = 0; i < scan->source_count; i++)
        if (scan_source_knows_next_row(&scan->sources[i]))
            heap.streams[heap.count++] = &scan->sources[i];
    merge_heap_order(&heap, comes_first, &scan->spec);
    if (heap.count > 0)
        buffer_reserve(&scan->batch, ((struct scan_source *)heap.streams[0])->rows.length);
    while (heap.count > 0 && rows_wanted(scan) > 0) {
        struct scan_source *source = heap.streams[0];
        if (scan_source_has_row(source))
            add_rows(scan, scan_source_take_row(source), 1);
        else
            source->progress.has_held_back = false;
        if (needs_slice(source))
            break;
        merge_heap_update(&heap, !scan_source_knows_next_row(source), comes_first, &scan->spec);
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

static void merge_groups(struct pipeline *pipeline, struct scan *scan, bool is_last)
{
    size_t bytes_before = scan->groups->bytes;
    for (size_t i = 0; scan->status == BATON_OK && i < scan->source_count; i++) {
        struct groups *part = scan->sources[i].groups;
        if (is_last || part->count >= MERGED_GROUPS || part->bytes >= MERGED_BYTES) {
            scan->status = groups_merge(scan->groups, part);
            groups_empty(part);
        }
    }
    scan_memory_force(pipeline, scan->groups->bytes - bytes_before);
}

static void take_groups(struct scan *scan)
{
    scan->has_given_groups = true;
    while (scan->status == BATON_OK && groups_are_left(scan->groups) && rows_wanted(scan) > 0) {
        scan->status = groups_take(scan->groups, &scan->batch);
        add_rows(scan, bytes_of(NULL, 0), 1);
    }
}

bool scan_fill_batch(struct tc *tc, struct scan *scan)
{
    require(scan->sources_away == 0);
    if (unlikely(scan->reshapes != tc->pipeline->past.reshapes) && merges_the_ldms(scan) &&
        scan->status == BATON_OK)
        scan->status = replace_sources(tc->pipeline, scan);
    bool are_ready = review_sources(tc, scan);
    if (unlikely(scan->groups) && !scan->has_given_groups)
        merge_groups(tc->pipeline, scan, are_ready);
    if (are_ready) {
        size_t length_before = scan->batch.length;
        if (scan->groups)
            take_groups(scan);
        else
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

static struct block *ldm_for(const struct shape *shape, const struct scan_source *source)
{
    return source->partition == ALL_OWN_PARTITIONS ? shape->blocks[BLOCK_LDM][source - source->scan->sources]
                                                   : shape->owners[source->partition];
}

void scan_ask_for_slices(struct tc *tc, struct scan *scan)
{
    size_t wanted = rows_wanted(scan);
    for (struct scan_source *source = scan->sources; source < scan->sources + scan->source_count; source++) {
        if (!needs_slice(source))
            continue;
        source->rows_wanted =
            scan->groups ? UINT32_MAX : MIN(wanted, wanted / scan->source_count + SPARE_ROWS);
        source->tc = &tc->block;
        source->transaction = scan->transaction;
        *(struct scan_signal *)block_post(&tc->block, ldm_for(tc->pipeline->shape, source)) =
            (struct scan_signal){SIGNAL_SCAN_FILL, source};
        scan->sources_away++;
    }
    require(scan->sources_away > 0);
}

bool scan_has_ended(const struct scan *scan)
{
    bool has_more = scan->groups && groups_are_left(scan->groups);
    for (size_t i = 0; i < scan->source_count; i++)
        has_more |= !scan_source_is_used_up(&scan->sources[i]);
    return !has_more || scan->rows_left == 0 || scan->status != BATON_OK;
}

void scan_reply(struct tc *tc, struct scan *scan)
{
    struct buffer *reply = outbox_begin(&tc->outbox, &scan->request);
    if (scan->status == BATON_OK) {
        struct baton_wire_batch header = {scan_has_ended(scan) ? 0 : scan->number, scan->batch_rows};
        buffer_append(reply, bytes_of(&header, sizeof header));
        buffer_append(reply, buffer_bytes(&scan->batch));
    }
    outbox_end(&tc->outbox, &scan->request, scan->status, scan->epoch);
    empty_batch(tc, scan);
}
