/* The node's threads as actors. Each runs its real worker a round at a time, and sleeps by the real protocol.
 */
#pragma once

#include "runtime/worker.h"
#include "scheduler.h"

struct thread_set;

struct thread_set *threads_add(const struct crew *crew);
void threads_remove(struct thread_set *threads);
void threads_stall(struct thread_set *threads, uint64_t ns);
/* As before a reshape or a stop: none is asleep afterwards. */
void threads_pause(struct thread_set *threads);
/* For a time when no thread can act: fails if a signal waits for one that nobody will wake. */
void threads_check_asleep(const struct thread_set *threads);
