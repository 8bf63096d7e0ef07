/* What an ldm does for its partitions between batches: it frees expired, dropped and retired rows, resizes
 * indexes, and compacts. A partition at rest sets no timer. On that ldm's thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ldm;

struct upkeep {
    uint64_t next_pass_ns; /* CLOCK_NEVER if none is planned */
    uint64_t pass_started_ns;
    uint64_t next_keep_up_ns;
    int64_t pass_unix_ms; /* a pass takes what had expired at its start, so it ends */
    unsigned next_partition;
    bool is_in_pass;
    bool holds_writes;
    size_t dropped_bytes; /* of redo for leftovers, in the open epoch */
};

void upkeep_start(struct ldm *ldm);
void upkeep_stop(struct ldm *ldm);
void upkeep_after_turn(struct ldm *ldm);
void upkeep_on_new_epoch(struct ldm *ldm);
/* Compacts at once if writes have outrun the background. It may move any row. */
void upkeep_keep_up(struct ldm *ldm);
void upkeep_on_timer(struct ldm *ldm);
bool upkeep_run_slice(struct ldm *ldm);
