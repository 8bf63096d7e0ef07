#include "signals/scan_source.h"

#include "signals/scan_memory.h"

struct bytes scan_source_sort_values(const struct scan_source *source)
{
    if (!scan_source_has_row(source))
        return buffer_bytes(&source->progress.last_row);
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

struct scan_place scan_source_place(const struct scan_source *source)
{
    const struct scan_progress *progress = &source->progress;
    if (!scan_source_has_row(source))
        return (struct scan_place){progress->index_id, buffer_bytes(&progress->last_row),
                                   progress->starts_at_last_row};
    /* A lone ordered source is asked for no more rows than are taken at once. */
    require(source->is_for_merge);
    return (struct scan_place){progress->index_id, scan_source_sort_values(source), true};
}

bool scan_source_start_at(struct scan_source *source, struct pipeline *pipeline, struct scan_place place)
{
    struct scan_progress *progress = &source->progress;
    *progress = (struct scan_progress){.index_id = place.index_id, .starts_at_last_row = place.is_at_row};
    buffer_append(&progress->last_row, place.sort_values);
    if (progress->last_row.failed || !scan_memory_take(pipeline, progress->last_row.capacity))
        return false;
    source->charged_bytes = progress->last_row.capacity;
    return true;
}

void scan_source_empty(struct scan_source *source, struct pipeline *pipeline)
{
    buffer_free(&source->rows);
    source->taken_length = source->row_count = 0;
    size_t kept_bytes = MIN(source->charged_bytes, source->progress.last_row.capacity +
                                                       (source->groups ? source->groups->bytes : 0));
    scan_memory_give(pipeline, source->charged_bytes - kept_bytes);
    source->charged_bytes = kept_bytes;
}

void scan_source_destroy(struct scan_source *source, struct pipeline *pipeline)
{
    buffer_free(&source->progress.last_row);
    if (source->groups)
        groups_empty(source->groups);
    scan_source_empty(source, pipeline);
}
