/* The rows that passed the check, as tagged values in a temporary file. All zeros is an empty stage. The main
 * thread only. */
#pragma once

#include "import_export/bad_rows.h"
#include "import_export/scratch.h"

#include <baton/table.h>

struct stage {
    struct scratch file;
    struct buffer row;
    uint64_t row_count;
    struct line_set kept; /* rows that yield to the table's */
};

void stage_add(struct stage *stage, uint64_t line, const baton_value *values, size_t count);
void stage_close(struct stage *stage);

/* Start with only `stage` set, and free `window` at the end. */
struct stage_cursor {
    const struct stage *stage;
    uint64_t offset, window_offset;
    struct buffer window;

    uint64_t line;
    struct bytes row; /* valid until the next step */
};

bool stage_next(struct stage_cursor *cursor);
void stage_unpack(struct bytes row, baton_value *values);
