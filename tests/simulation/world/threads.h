/* The node's threads as actors. Each runs its real worker a round at a time, and sleeps by the real protocol.
 */
#pragma once

#include "node/platform.h"
#include "scheduler.h"

/* They are paused at first. */
struct threads *threads_create(const struct crew *crew);
/* Their node is gone. */
void threads_abandon(struct threads *threads);
void threads_stall(struct threads *threads, uint64_t ns);
void threads_stall_one(struct threads *threads, uint64_t ns);
void threads_stall_ldms(struct threads *threads, uint64_t ns);
/* For a time when no thread can act: fails if a signal waits for one that nobody will wake. */
void threads_check_asleep(struct threads *threads);
