/* The node's helpers that aren't workers: the thread that reshapes and stops it, and the one that ends grace
 * periods. The first drives the node's own lifecycle.c and reshape.c; the second stands in for liburcu. */
#pragma once

#include "signals/pipeline.h"

/* Why a reshape is refused when the scenario makes its threads fail. */
#define SUPERVISOR_NO_THREADS "the machine has no room for more threads"

struct supervisor;

enum node_part { PART_SUPERVISOR, PART_LDMS, PART_REP, PART_IO, PART_ANY_WORKER, PART_COUNT };

/* Fills in the reshaper and the grace periods. */
struct supervisor *supervisor_create(struct surroundings *outside);
void supervisor_start(struct supervisor *supervisor, struct pipeline *pipeline);
/* Leaves the pipeline ready to be destroyed. */
void supervisor_stop(struct supervisor *supervisor);
uint64_t supervisor_one_ldm_since(const struct supervisor *supervisor);
void supervisor_stall_io(struct supervisor *supervisor, uint64_t ns);
/* If so, the threads stand still. */
bool supervisor_is_acting(const struct supervisor *supervisor);
void supervisor_check_asleep(const struct supervisor *supervisor);

/* For a node of a group, whose world goes on without it. */
void supervisor_stall_all(struct supervisor *supervisor, uint64_t ns);
void supervisor_stall_part(struct supervisor *supervisor, enum node_part part, uint64_t ns);
void supervisor_abandon(struct supervisor *supervisor);
