/* Rows as they come: aligned under a heading, as JSON or as CSV. The main thread only. */
#pragma once

#include "base/buffer.h"

#include <baton/scan.h>
#include <stdio.h>

enum row_format {
    ROWS_ALIGNED,
    ROWS_CSV,
    ROWS_JSON,     /* {"rows": [ROW, ...]} */
    ROWS_JSON_ONE, /* {"found": true, "row": ROW} */
    ROWS_JSON_LINES,
    ROWS_JSON_BARE /* each row with nothing around it */
};

/* Which text gets an apostrophe before it in CSV. */
enum row_guard {
    GUARD_FORMULAS,
    GUARD_REVERSIBLY, /* also a formula behind apostrophes, so that a reader knows which one to take off */
    GUARD_NOTHING
};

struct row_printer {
    enum row_format format;
    size_t column_count;
    const baton_column *columns[BATON_COLUMNS_MAX];
    FILE *stream; /* NULL is standard output, where aligned rows always go */
    enum row_guard guard;

    bool is_terminal;
    uint64_t row_count;
    struct buffer cell;
    /* Aligned: the first rows are held, as tagged values, until they have settled the widths. */
    struct buffer held;
    bool has_heading;
    size_t widths[BATON_COLUMNS_MAX];
};

/* It exits if both are set. */
enum row_format row_printer_format(bool json, bool csv);

/* Whether a spreadsheet would run the text, once any apostrophes at its start are gone. */
bool row_printer_hides_formula(struct bytes text);

/* Set the first three members, and the next two if you like. Leave the others zero. */
void row_printer_add(struct row_printer *printer, const baton_value *values);
void row_printer_end(struct row_printer *printer);
/* Both, for all rows of a scan. It returns BATON_OK at the scan's end, or when nobody reads the output any
 * more. */
int row_printer_add_all(struct row_printer *printer, baton_scan *scan);
