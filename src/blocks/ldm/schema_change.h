/* An ldm's part in a change to the dictionary: it redefines or drops the table in each of its partitions,
 * builds a new index in background slices, and tells main as partitions finish. All progress is kept in the
 * partitions, so a reshape loses none. On that ldm's thread. */
#pragma once

#include "runtime/signal.h"
#include "tables/schema.h"

struct ldm;

struct schema_change {
    uint8_t kind;
    uint32_t table;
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

void schema_change_begin(struct ldm *ldm, const struct schema_change *change);
/* False if there was nothing to do. */
bool schema_change_run_slice(struct ldm *ldm);
