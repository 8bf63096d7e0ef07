/* One slice of a scan: tens of microseconds of finding, filtering and copying rows. Between slices a scan
 * holds no pointer into the table, only a place in its order, so the table is free to change. Only the
 * partitions' owner. */
#pragma once

#include "base/buffer.h"
#include "tables/groups.h"
#include "tables/pending_rows.h"
#include "tables/scan_spec.h"

/* All zeros is the start. */
struct scan_progress {
    bool has_ended;
    uint32_t index_id;       /* so that another index of the same name is not taken for it */
    struct buffer last_row;  /* in an index: the sort values of the last row that was looked at */
    bool starts_at_last_row; /* that row was put back, so it comes again */
    bool has_held_back;      /* ...because it is large, and must wait until the merge has come to it */
    uint64_t position;       /* else: where to go on in the hash index */
};

/* Each row is a struct baton_wire_batch_row, its key and its value. For a merge, its sort values come before
 * that, after their 32-bit length; and a large row is given only by a slice that starts at it, so that a
 * merge holds one such row, not one for each ldm. */
struct scan_output {
    struct buffer *rows;
    size_t rows_wanted; /* an unordered scan may add a few more */
    bool is_for_merge;
    size_t row_count;      /* so far */
    struct groups *groups; /* for an aggregate: the rows go here instead, and are not counted */
};

/* An ordered scan merges the partitions; an unordered one takes just one. */
struct scan_input {
    struct partition *const *partitions;
    size_t partition_count;
    struct pending_rows *pending; /* of the scan's transaction; NULL if there is none */
    int64_t now_ms;               /* rows that have expired by then are passed over */
};

/* Returns an enum baton_status. */
int scan_slice_run(const struct scan_spec *spec, const struct scan_input *input,
                   struct scan_progress *progress, struct scan_output *output);

/* BATON_OK if the row is within the scan's bounds and passes its filter, BATON_NO_SUCH_ROW if not, or else an
 * error. `steps` gets the work that the filter took, if it ran. */
int scan_slice_would_give(const struct scan_spec *spec, const struct fragment *fragment,
                          const struct row *row, size_t *steps);
