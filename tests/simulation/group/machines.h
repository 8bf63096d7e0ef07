/* The machines of a group. Each runs a real node in a layout of its own, with its own disk, and with clocks
 * that differ from the others'. */
#pragma once

#include "signals/pipeline.h"
#include "wires.h"

struct group_plan {
    unsigned machine_count, copies_min;
    uint64_t timeout_ns;
    unsigned preemption_odds;
};

/* Starts them all. */
void machines_begin(const struct group_plan *plan);
/* scheduler_run_for(), across the deaths of nodes. */
void machines_run_for(uint64_t ns);

/* NULL while its node is down. */
struct pipeline *machines_pipeline(unsigned number);
/* Of the directory that it would start on; 0 if that has none yet. */
uint64_t machines_disk_id(unsigned number);

/* After each of these three, the node starts again when that time has passed. */
void machines_crash(unsigned number, uint64_t down_ns);
void machines_crash_at_the_disk(unsigned number, uint64_t down_ns);
void machines_stop(unsigned number, uint64_t down_ns);
/* It crashes, and comes back with an empty disk, or with the one that it had before. */
void machines_change_disk(unsigned number, uint64_t down_ns);
void machines_pause(unsigned number, uint64_t ns);
void machines_stall_disk(unsigned number, uint64_t ns);
/* No crash at the disk is due any more. */
void machines_calm_down(void);
