/* The log block: group commit. An epoch is open, then closed while the ldms seal it, then written, and then
 * on disk. Only one is on its way at a time; whatever is logged meanwhile goes to disk together in the next.
 *
 *   ldm  --- sealed redo --->  log  --- the epoch --->  io
 *                              log  --- it is on disk --->  send
 *
 * In a group, rep gets each epoch as io does, and it counts as on disk when both have answered.
 *
 * Unless the layout gives it a thread, it runs on the first ldm's, which saves two wake-ups for each epoch.
 * It outlives a reshape. */
#pragma once

#include "signals/pipeline.h"

struct block *log_block_create(struct pipeline *pipeline);
/* Without a stop, this is a crash. */
void log_block_destroy(struct block *block);

/* For the supervisor, while the threads stand still. The first closes a last epoch, which is written even if
 * it is empty, so that the next primary knows its number. It returns that, or 0 while another is on its way.
 */
uint64_t log_block_shut(struct block *block);
void log_block_reopen(struct block *block);

/* For a clean stop, once nothing writes. All is on disk when the blocks have then run until they rest. */
void log_block_begin_stop(struct block *block);
