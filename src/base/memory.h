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

/* Only where the system limits what a process maps. */
struct memory_shortage_plan {
    /* Needs turn to this when tries have taken all else. It is like realloc(). */
    void *(*last_resort)(void *memory, size_t size, size_t alignment);
    /* So that a large block is cut from what is mapped already, and takes no room from rows. */
    void (*join_free_pages)(void);
};
/* Before any thread starts. */
void memory_plan_for_shortage(struct memory_shortage_plan plan);
/* Says in the log, once, why writes are refused. */
void memory_warn_of_shortage(void);
/* Less than this is left to the last resort. */
enum { MEMORY_TRIAL_BYTES_MIN = 1 << 20 };
/* For a step that can still be refused, and after which a buffer of that size will be needed, which may have
 * to move to one twice as large. */
bool memory_has_room_to_double(size_t size);
/* Ends the node as a failure of its surroundings, with no crash trace. */
_Noreturn void memory_give_up(size_t size);

/* For tests: from now on, `refuses` decides which tries of the calling thread fail. NULL ends that. */
void memory_inject_faults(bool (*refuses)(void *context), void *context);
bool memory_fault_is_due(void);
