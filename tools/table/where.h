/* The --where flag. The main thread only. */
#pragma once

#include "common/cli.h"

#include <baton/query.h>

/* clang-format off */
#define WHERE_FLAG(conditions) \
    {"where", "CONDITION", "only rows of which this SQL condition is true; may repeat", .list = (conditions)}
/* clang-format on */

enum where_use { WHERE_TO_READ, WHERE_TO_DELETE /* takes nothing that may be a slip */ };

/* Gives the scan a filter for the rows that meet all the conditions. If one is wrong, it says why and returns
 * false.
 */
bool where_apply(baton_scan *scan, const baton_table *table, struct words conditions, enum where_use use);
