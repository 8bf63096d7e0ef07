/* The heap, for all but rows and indexes. free() releases what these return. Any thread.
 *
 * Memory whose size or number a client chooses is *tried*, and a refusal becomes that client's error. The
 * node's own bounded bookkeeping is *needed*: it can't go on without it. */
#pragma once

#include "base/bytes.h"

#define HUGE_PAGE_BYTES (2 * MIB)

/* NULL if refused. Not zeroed. */
void *memory_try(size_t size);
void *memory_try_resize(void *memory, size_t size);

/* Zeroed. */
__attribute__((returns_nonnull)) void *memory_need(size_t size);
/* Zeroed, and on cache lines of its own. */
__attribute__((returns_nonnull)) void *memory_need_aligned(size_t size);
/* Not zeroed. Both its address and `size` are multiples of `block_bytes`. */
__attribute__((returns_nonnull)) void *memory_need_blocks(size_t block_bytes, size_t size);
/* Not zeroed. If the kernel has a huge page to give, it is in one piece physically too. */
__attribute__((returns_nonnull)) void *memory_need_huge_page(void);
__attribute__((returns_nonnull)) void *memory_need_resize(void *memory, size_t size);

/* What to do when malloc() fails. There is a plan only under `ulimit -v` or `ulimit -d`. */
struct memory_shortage_plan {
    /* Like realloc(), from memory that was set aside. memory_need() and its kin fall back on it. */
    void *(*last_resort)(void *memory, size_t size, size_t alignment);
    /* Joins free pages into longer runs, so that a large block can be cut from what is mapped already, and
     * takes no room from rows. */
    void (*join_free_pages)(void);
};
/* Before any thread starts. */
void memory_plan_for_shortage(struct memory_shortage_plan plan);
/* Says in the log, once, why writes are refused. */
void memory_warn_of_shortage(void);
/* A *trial* allocates a block and frees it again, to learn whether the system would give it. Smaller sizes
 * than this get none, since the last resort covers them. */
enum { MEMORY_TRIAL_BYTES_MIN = 1 << 20 };
/* Whether a buffer of that size could be allocated, and then moved to one twice as large. Ask before a step
 * that can still be refused, if such a buffer will be needed after it. */
bool memory_has_room_to_double(size_t size);
/* Ends the node as a failure of its surroundings, with no crash trace. */
_Noreturn void memory_give_up(size_t size);

/* For tests: from now on, `refuses` decides which tries of the calling thread fail. NULL ends that. */
void memory_inject_faults(bool (*refuses)(void *context), void *context);
bool memory_fault_is_due(void);
