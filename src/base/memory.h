/* The heap, for all but rows and indexes. free() releases what these return. Any thread.
 *
 * Memory whose size or number a client chooses is *tried*, and a refusal becomes that client's error. The
 * node's own bounded bookkeeping is *needed*: it can't go on without it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* NULL if refused. Not zeroed. */
void *memory_try(size_t size);
void *memory_try_resize(void *memory, size_t size);

/* Zeroed. */
__attribute__((returns_nonnull)) void *memory_need(size_t size);
/* Zeroed, and on cache lines of its own. */
__attribute__((returns_nonnull)) void *memory_need_aligned(size_t size);
__attribute__((returns_nonnull)) void *memory_need_resize(void *memory, size_t size);

/* For tests: from now on, `refuses` decides which tries of the calling thread fail. NULL ends that. */
void memory_inject_faults(bool (*refuses)(void *context), void *context);
bool memory_fault_is_due(void);
