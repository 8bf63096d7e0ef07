/* The machines of a group, or of several. Each runs a real node in a layout of its own, with its own disk,
 * and with clocks that differ from the others'. */
#pragma once

#include "signals/pipeline.h"
#include "wires.h"
#include "world/supervisor.h"

struct group_plan {
    unsigned machine_count, group_count, copies_min;
    unsigned groups[MACHINES_MAX]; /* each machine's */
    bool is_sharded;
    uint64_t timeout_ns;
    unsigned preemption_odds;
};

/* Starts them all. */
void machines_begin(const struct group_plan *plan);
/* scheduler_run_for(), across the deaths of nodes. */
void machines_run_for(uint64_t ns);
void machines_run_at_most(uint64_t ns, bool (*is_done)(void));

/* NULL while its node is down. */
struct pipeline *machines_pipeline(unsigned number);
/* Of the directory that it would start on; 0 if that has none yet. */
uint64_t machines_disk_id(unsigned number);
/* Of the one that it had before. */
uint64_t machines_spare_disk_id(unsigned number);
/* Whether its node is a backup with several ldms, which have an epoch to apply just now. */
bool machines_is_applying(unsigned number);
/* How often its node has gone down, which its clients may not be told. */
unsigned machines_count_deaths(unsigned number);

/* After each of these three, the node starts again when that time has passed. */
void machines_crash(unsigned number, uint64_t down_ns);
void machines_crash_at_the_disk(unsigned number, uint64_t down_ns);
void machines_stop(unsigned number, uint64_t down_ns);
/* It crashes, and comes back with an empty disk, or with the one that it had before. */
void machines_change_disk(unsigned number, uint64_t down_ns);
void machines_take_spare_disk(unsigned number, uint64_t down_ns);
void machines_pause(unsigned number, uint64_t ns);
void machines_stall_part(unsigned number, enum node_part part, uint64_t ns);
void machines_stall_disk(unsigned number, uint64_t ns);
/* No crash at the disk is due any more. */
void machines_calm_down(void);
