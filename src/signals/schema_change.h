/* What main and the ldms tell each other about a change to the dictionary. */
#pragma once

#include "runtime/signal.h"
#include "tables/schema.h"

struct schema_change {
    uint8_t kind;
    bool is_of_entries;          /* only those of its unique indexes are to be defined */
    uint32_t table;              /* its stored id */
    const struct schema *schema; /* NULL drops the table. main keeps it until every partition has finished */
    uint64_t epoch;              /* in which the change was logged */
};

struct schema_changed {
    uint8_t kind;
    int status;
    unsigned partition_count;
};

SIGNAL_LAYOUT(struct schema_change);
SIGNAL_LAYOUT(struct schema_changed);
