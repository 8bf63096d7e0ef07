/* The --aggregate and --group-by flags of `baton scan`. The main thread only. */
#pragma once

#include "table/row_printer.h"

#include <baton/query.h>

struct aggregate {
    size_t count;
    baton_term terms[BATON_TERMS_MAX];
    baton_column columns[BATON_TERMS_MAX];
    char names[BATON_TERMS_MAX][BATON_TERM_NAME_BYTES];
};

/* Either list may be NULL. If one is wrong, it says why and returns false. The printer points into
 * `aggregate`. */
bool aggregate_parse(struct aggregate *aggregate, const baton_table *table, const char *group_by,
                     const char *functions, struct row_printer *printer);
