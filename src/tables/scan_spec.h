/* What a client asked a scan for: the request of SCAN_OPEN, cut into its parts. Whether those suit the table
 * is checked where the table is (scan_slice.h). Any thread. */
#pragma once

#include "base/bytes.h"

#include <baton/wire_table.h>

/* Its parts lie in what was parsed. */
struct scan_spec {
    uint32_t table;
    struct baton_wire_scan header;
    struct bytes partition_key, low, high, columns, filter, terms;
};

/* False if it is malformed. */
bool scan_spec_parse(struct scan_spec *spec, uint32_t table, struct bytes key, struct bytes value);

static inline bool scan_spec_is_ordered(const struct scan_spec *spec)
{
    return spec->header.index[0];
}

static inline bool scan_spec_is_aggregate(const struct scan_spec *spec)
{
    return spec->terms.length;
}

/* 1 or -1. */
static inline int scan_spec_direction(const struct scan_spec *spec)
{
    return spec->header.flags & BATON_WIRE_SCAN_DESCENDING ? -1 : 1;
}
