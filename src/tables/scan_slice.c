#include "tables/scan_slice.h"

#include "base/memory.h"
#include "base/merge_heap.h"
#include "tables/program.h"

#include <stdlib.h>

/* Work is counted in steps of a program. A slice may take more for each tree that it had to search. */
enum { SLICE_STEPS = 8192, STEPS_FOR_A_SEARCH = 64, STEPS_FOR_A_ROW = 16, BYTES_FOR_A_STEP = 16 };
enum { ROWS_PREFETCHED = 64, LINES_PREFETCHED = 3, BUCKETS_PREFETCHED = 32, RANGE_BYTES_MAX = 256 * KIB };
enum { LARGE_ROW_BYTES = 64 * KIB };
/* In place of an enum baton_status. */
enum { HELD_BACK = -1 };

struct slice {
    const struct scan_spec *spec;
    const struct scan_input *input;
    const struct fragment *fragment; /* of the first partition */
    const struct table_format *format;
    const struct ordered_index *overlay; /* NULL unless it is ordered, and in a transaction */
    const struct sort_order *order;      /* NULL if unordered */
    const struct sort_point *awaited;    /* the row that was put back, if any */
    int direction;
    struct scan_output *output;
    int64_t steps_left;
    int status;
    struct program filter;
    struct program_run run;
};

static bool is_over(const struct slice *slice)
{
    return slice->steps_left <= 0 || slice->output->row_count >= slice->output->rows_wanted ||
           slice->status != BATON_OK;
}

static void write_sort_values(const struct slice *slice, const struct row *row)
{
    struct buffer *rows = slice->output->rows;
    uint32_t length = 0;
    size_t start = rows->length;
    buffer_append(rows, bytes_of(&length, sizeof length));
    sort_order_write(slice->order, row, rows);
    length = (uint32_t)(rows->length - start - sizeof length);
    if (!rows->failed)
        memcpy(rows->data + start, &length, sizeof length);
}

static bool is_awaited(const struct slice *slice, const struct row *row)
{
    if (!slice->awaited)
        return false;
    struct sort_point point = *slice->awaited;
    point.side = SORT_AT;
    return sort_point_compare_row(&point, slice->order, row) == 0;
}

static int write_row(struct slice *slice, const struct row *row)
{
    struct tuple tuple = tuple_of_row(slice->format, row);
    struct tuple_output *chosen = slice->spec->columns.length ? &slice->run.output : NULL;
    int status = chosen ? tuple_project(tuple, slice->spec->columns, chosen) : BATON_OK;
    if (status != BATON_OK)
        return status;
    if (slice->output->is_for_merge) {
        size_t length = chosen ? chosen->length : (size_t)row->key_length + row->value_length;
        if (unlikely(length > LARGE_ROW_BYTES) && !is_awaited(slice, row))
            return HELD_BACK;
        write_sort_values(slice, row);
    }
    if (chosen)
        tuple_output_append_row(chosen, slice->output->rows);
    else
        tuple_append_row(tuple, row->key_length, slice->output->rows);
    return slice->output->rows->failed ? BATON_BUFFERS_FULL : BATON_OK;
}

/* Other partition keys share the partition. A tuple gives its own length, so none is a prefix of another. */
static bool has_partition_key(const struct row *row, struct bytes key)
{
    return key.length == 0 ||
           (row->key_length >= key.length && memcmp(row->bytes, key.data, key.length) == 0);
}

/* An overlay in order has the rows of all the ldm's partitions, and an aggregate takes those one by one. */
static bool is_hidden(const struct slice *slice, const struct row *row)
{
    const struct scan_input *input = slice->input;
    return row_is_expired(row, input->now_ms) ||
           (unlikely(input->pending) &&
            pending_rows_hide(input->pending, slice->fragment, row,
                              input->partition_count == 1 ? input->partitions[0] : NULL));
}

static int add_to_group(struct slice *slice, const struct row *row)
{
    size_t work_bytes = 0;
    int status = groups_add_row(slice->output->groups, tuple_of_row(slice->format, row), &work_bytes);
    slice->steps_left -= (int64_t)(work_bytes / BYTES_FOR_A_STEP);
    return status;
}

static void look_at(struct slice *slice, const struct row *row)
{
    slice->steps_left -= STEPS_FOR_A_ROW;
    if (slice->status != BATON_OK || !has_partition_key(row, slice->spec->partition_key) ||
        is_hidden(slice, row))
        return;
    if (slice->spec->filter.length) {
        int verdict = program_run(&slice->filter, tuple_of_row(slice->format, row), &slice->run);
        slice->steps_left -= (int64_t)slice->run.steps;
        if (verdict != BATON_OK) {
            slice->status = verdict == BATON_NO_SUCH_ROW ? BATON_OK : verdict;
            return;
        }
    }
    if (slice->output->groups) {
        slice->status = add_to_group(slice, row);
        return;
    }
    size_t length_before = slice->output->rows->length;
    slice->status = write_row(slice, row);
    slice->steps_left -= (int64_t)((slice->output->rows->length - length_before) / BYTES_FOR_A_STEP);
    slice->output->row_count += slice->status == BATON_OK;
}

static bool visit(void *slice, struct row *row)
{
    look_at(slice, row);
    return false;
}

struct weight {
    size_t rows, bytes;
};

static bool weigh(void *context, struct row *row)
{
    struct weight *weight = context;
    weight->rows++;
    weight->bytes += row->value_length;
    return false;
}

/* A dry run over the next buckets, which fetches their rows. Among large rows it ends sooner, within a bucket
 * if need be. */
static uint64_t find_range_end(struct hash_index *rows, uint64_t from)
{
    for (uint64_t until = HASH_INDEX_END;; until = from + (until - from) / 2) {
        struct weight weight = {0};
        until = hash_index_walk(rows, from, until, BUCKETS_PREFETCHED, weigh, &weight);
        if (weight.bytes <= RANGE_BYTES_MAX || weight.rows == 1 || until == from + 1)
            return until;
    }
}

/* A walk can stop only between buckets, so it takes them one by one. */
static void run_unordered(struct slice *slice, struct hash_index *rows, struct scan_progress *progress)
{
    const struct scan_input *input = slice->input;
    struct hash_index *overlay =
        input->pending ? pending_rows_by_hash(input->pending, input->partitions[0], slice->fragment->table)
                       : NULL;
    while (progress->position < HASH_INDEX_END && !is_over(slice)) {
        uint64_t until = find_range_end(rows, progress->position);
        if (overlay)
            until = MIN(until, find_range_end(overlay, progress->position));
        for (; progress->position < until && !is_over(slice); slice->steps_left -= STEPS_FOR_A_ROW / 2) {
            uint64_t from = progress->position;
            progress->position = hash_index_walk(rows, from, until, 1, visit, slice);
            while (overlay && from < progress->position)
                from = hash_index_walk(overlay, from, progress->position, BUCKETS_PREFETCHED, visit, slice);
        }
    }
    progress->has_ended = progress->position == HASH_INDEX_END;
}

/* A pending row comes before the one that it replaces, or a slice that ended between them would miss it. */
static bool comes_first(const void *context, const void *a, const void *b)
{
    const struct slice *slice = context;
    const struct ordered_cursor *first = a, *second = b;
    int order = ordered_entry_compare(slice->order, first->entry, second->entry);
    return likely(order) ? order != slice->direction : first->index == slice->overlay;
}

/* Takes the next rows in order, and starts to fetch them. Fewer than `limit` are the last. */
static size_t gather(const struct slice *slice, struct merge_heap *heap, const struct sort_point *end,
                     const struct row **rows, size_t limit)
{
    size_t count = 0;
    while (count < limit && heap->count > 0) {
        struct ordered_cursor *cursor = heap->streams[0];
        if (sort_point_compare_entry(end, slice->order, cursor->entry) != slice->direction)
            break;
        const char *row = (const char *)(rows[count++] = cursor->entry->row);
        for (size_t line = 0; line < LINES_PREFETCHED; line++)
            __builtin_prefetch(row + line * CACHE_LINE_BYTES);
        ordered_cursor_advance(cursor);
        merge_heap_update(heap, !cursor->entry, comes_first, slice);
    }
    return count;
}

static void merge(struct slice *slice, struct merge_heap *heap, const struct sort_point *end,
                  struct scan_progress *progress)
{
    const struct row *rows[ROWS_PREFETCHED], *last = NULL;
    merge_heap_order(heap, comes_first, slice);
    do {
        /* One more than is wanted shows whether the scan ends here. */
        size_t limit = MIN(COUNT_OF(rows), slice->output->rows_wanted - slice->output->row_count + 1);
        size_t count = gather(slice, heap, end, rows, limit), done = 0;
        while (done < count && !is_over(slice))
            look_at(slice, last = rows[done++]);
        progress->has_ended = count < limit && done == count;
    } while (!progress->has_ended && !is_over(slice));

    progress->has_held_back = slice->status == HELD_BACK;
    if (progress->has_held_back) {
        progress->has_ended = false;
        slice->status = BATON_OK;
    }
    if (last && !progress->has_ended) {
        progress->starts_at_last_row = progress->has_held_back;
        buffer_clear(&progress->last_row);
        sort_order_write(slice->order, last, &progress->last_row);
        if (progress->last_row.failed)
            slice->status = BATON_BUFFERS_FULL;
    }
}

/* A missing bound is the place before or after all rows. */
static int parse_bounds(const struct scan_spec *spec, const struct sort_order *order, struct sort_point *low,
                        struct sort_point *high)
{
    bool is_above_low = spec->low.length && (spec->header.flags & BATON_WIRE_SCAN_ABOVE_LOW);
    bool is_below_high = spec->high.length && (spec->header.flags & BATON_WIRE_SCAN_BELOW_HIGH);
    int status = sort_point_parse(low, order, spec->low, is_above_low ? SORT_AFTER : SORT_BEFORE);
    return status == BATON_OK
               ? sort_point_parse(high, order, spec->high, is_below_high ? SORT_BEFORE : SORT_AFTER)
               : status;
}

static int parse_range(const struct slice *slice, const struct scan_progress *progress,
                       struct sort_point *start, struct sort_point *end)
{
    bool ascends = slice->direction > 0;
    int status = parse_bounds(slice->spec, slice->order, ascends ? start : end, ascends ? end : start);
    if (status == BATON_OK && progress->last_row.length)
        status = sort_point_parse(start, slice->order, buffer_bytes(&progress->last_row),
                                  ascends != progress->starts_at_last_row ? SORT_AFTER : SORT_BEFORE);
    return status;
}

static const struct table_index *index_in(const struct partition *partition, const struct slice *slice)
{
    return table_fragment_index(partition_fragment_or_blank(partition, slice->fragment->table),
                                slice->spec->header.index);
}

static int run_ordered(struct slice *slice, struct scan_progress *progress)
{
    struct partition *const *partitions = slice->input->partitions;
    const struct table_index *index = index_in(partitions[0], slice);
    if (!index || (progress->index_id && progress->index_id != index->definition.id))
        return BATON_NO_SUCH_INDEX;
    progress->index_id = index->definition.id;
    slice->order = &index->tree.order;
    struct sort_point start, end;
    int status = parse_range(slice, progress, &start, &end);
    if (status != BATON_OK)
        return status;

    if (slice->input->pending)
        slice->overlay =
            pending_rows_in_order(slice->input->pending, partitions[0], slice->fragment->table, index);
    size_t count = slice->input->partition_count + (slice->overlay != NULL);
    struct ordered_cursor *cursors = memory_try(count * (sizeof *cursors + sizeof(void *)));
    if (!cursors)
        return BATON_BUFFERS_FULL;
    cursors[count - 1].index = slice->overlay;
    for (size_t i = 0; i < slice->input->partition_count && (index = index_in(partitions[i], slice)); i++)
        cursors[i].index = &index->tree;
    if (index) {
        struct merge_heap heap = {.streams = (void **)(cursors + count)};
        ordered_cursors_seek(cursors, count, &start, slice->direction);
        for (size_t i = 0; i < count; i++)
            if (cursors[i].entry)
                heap.streams[heap.count++] = &cursors[i];
        slice->awaited = progress->starts_at_last_row ? &start : NULL;
        merge(slice, &heap, &end, progress);
        slice->awaited = NULL;
    }
    free(cursors);
    return index ? slice->status : BATON_NO_SUCH_INDEX;
}

static int check_spec(struct slice *slice)
{
    const struct scan_spec *spec = slice->spec;
    const struct baton_wire_layout *layout = &slice->format->layout;
    struct bytes key = spec->partition_key;
    if (key.length && !baton_wire_tuple_is_exact(layout, BATON_WIRE_PARTITION_TUPLE, key.data, key.length))
        return BATON_BAD_REQUEST;
    int status = slice->output->groups ? groups_check_terms(slice->output->groups, layout)
                                       : tuple_check_columns(layout, spec->columns);
    if (status == BATON_OK && spec->filter.length)
        status = program_verify(&slice->filter, spec->filter, layout, PROGRAM_AS_FILTER);
    return status;
}

int scan_slice_run(const struct scan_spec *spec, const struct scan_input *input,
                   struct scan_progress *progress, struct scan_output *output)
{
    require(!progress->has_ended && output->rows_wanted > 0);
    struct fragment *fragment = table_fragment_find(input->partitions[0], spec->table);
    if (!fragment)
        return spec->table == BATON_TABLE_KV ? BATON_BAD_REQUEST : BATON_TABLE_CHANGED;

    struct slice slice; /* not cleared: `run` is large */
    slice.spec = spec;
    slice.input = input;
    slice.fragment = fragment;
    slice.format = table_fragment_format(fragment);
    slice.overlay = NULL;
    slice.order = NULL;
    slice.awaited = NULL;
    slice.run.steps = 0;
    slice.direction = scan_spec_direction(spec);
    slice.output = output;
    slice.steps_left = (int64_t)(SLICE_STEPS + input->partition_count * STEPS_FOR_A_SEARCH);
    slice.status = check_spec(&slice);
    if (slice.status != BATON_OK)
        return slice.status;
    if (scan_spec_is_ordered(spec))
        return run_ordered(&slice, progress);
    require(input->partition_count == 1 && !output->is_for_merge);
    run_unordered(&slice, &fragment->rows, progress);
    return slice.status;
}

static int check_bounds(const struct scan_spec *spec, const struct fragment *fragment, const struct row *row)
{
    const struct table_index *index = table_fragment_index(fragment, spec->header.index);
    if (!index)
        return BATON_NO_SUCH_INDEX;
    const struct sort_order *order = &index->tree.order;
    struct sort_point low, high;
    int status = parse_bounds(spec, order, &low, &high);
    if (status != BATON_OK)
        return status;
    return sort_point_compare_row(&low, order, row) < 0 && sort_point_compare_row(&high, order, row) > 0
               ? BATON_OK
               : BATON_NO_SUCH_ROW;
}

int scan_slice_would_give(const struct scan_spec *spec, const struct fragment *fragment,
                          const struct row *row, size_t *steps)
{
    const struct table_format *format = table_fragment_format(fragment);
    int status = scan_spec_is_ordered(spec) ? check_bounds(spec, fragment, row) : BATON_OK;
    if (status != BATON_OK || spec->filter.length == 0)
        return status;
    struct program filter;
    status = program_verify(&filter, spec->filter, &format->layout, PROGRAM_AS_FILTER);
    if (status != BATON_OK)
        return status;
    struct program_run run;
    status = program_run(&filter, tuple_of_row(format, row), &run);
    *steps = filter.instruction_count + run.steps;
    return status;
}
