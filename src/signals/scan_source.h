/* One stream of rows that feeds a scan. It is passed back and forth like a baton: tc posts it to an ldm,
 * which fills it with one slice and posts it back. Whoever holds it may use it, so an ldm keeps no state for
 * a scan. */
#pragma once

#include "runtime/signal.h"
#include "tables/scan_slice.h"

struct pipeline;

enum { ALL_OWN_PARTITIONS = -1 };

struct scan_source {
    struct scan *scan; /* an ldm doesn't look into it */
    const struct scan_spec *spec;
    struct block *tc;        /* where it goes back to */
    const void *transaction; /* the name of the one whose writes this slice sees, or NULL */
    int partition;           /* or ALL_OWN_PARTITIONS */
    bool is_for_merge;
    size_t rows_wanted;

    struct scan_progress progress;
    struct groups *groups; /* an aggregate's slices add to these, and give no rows; else NULL */
    struct buffer rows;
    size_t taken_length;
    size_t row_count;     /* of those not taken */
    size_t charged_bytes; /* for the two buffers and the groups */
    int status;
    uint64_t epoch; /* its rows reveal what was written in this one */
};

struct scan_signal {
    uint8_t kind;
    struct scan_source *source;
};

SIGNAL_LAYOUT(struct scan_signal);

/* The next row's sort values, which are empty unless it is for a merge. */
struct bytes scan_source_sort_values(const struct scan_source *source);
/* The next row as the client gets it. */
struct bytes scan_source_take_row(struct scan_source *source);
/* Not for a merge. */
struct bytes scan_source_take_all(struct scan_source *source);

static inline bool scan_source_has_row(const struct scan_source *source)
{
    return source->row_count > 0;
}

/* It has that row, or at least its sort values. */
static inline bool scan_source_knows_next_row(const struct scan_source *source)
{
    return scan_source_has_row(source) || source->progress.has_held_back;
}

static inline bool scan_source_is_used_up(const struct scan_source *source)
{
    return !scan_source_has_row(source) && source->progress.has_ended;
}

/* Where an ordered scan goes on. */
struct scan_place {
    uint32_t index_id;
    struct bytes sort_values; /* empty at the start */
    bool is_at_row;           /* or else after it */
};

/* Where the rows begin that have not been taken from a source that is not used up. It points into that. */
struct scan_place scan_source_place(const struct scan_source *source);
/* For a new source. False if there is no memory. */
bool scan_source_start_at(struct scan_source *source, struct pipeline *pipeline, struct scan_place place);

/* Frees the rows, which are all taken or not wanted, and gives back the charge for groups that are gone. */
void scan_source_empty(struct scan_source *source, struct pipeline *pipeline);
void scan_source_destroy(struct scan_source *source, struct pipeline *pipeline);
