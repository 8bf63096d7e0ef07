/* What main and the ldms tell each other about a change to the dictionary. */
#pragma once

#include "runtime/signal.h"
#include "tables/schema.h"

struct schema_change {
    uint8_t kind;
    uint32_t table;
    const struct schema *schema; /* NULL drops the table. main keeps it until every partition has finished */
    uint64_t epoch;              /* in which the change was logged */
    uint32_t hidden_index;       /* the id of one that is on trial, or 0 */
};

struct schema_changed {
    uint8_t kind;
    int status;
    unsigned partition_count;
};

SIGNAL_LAYOUT(struct schema_change);
SIGNAL_LAYOUT(struct schema_changed);
