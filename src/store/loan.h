/* A large row can be lent to a reply, so that its value goes to the socket without a copy. Its block starts
 * with a count of holders: the partition and each reply. The last of them frees it, on whichever thread that
 * is. */
#pragma once

#include <stdatomic.h>

#include "base/bytes.h"
#include "store/heap.h"

struct loan {
    atomic_size_t holders;
    size_t size; /* of the block, with this header */
    int flags;   /* of an arena without a cache, which any thread may free to */
};

/* A whole line, so that the rest of the block keeps its alignment. */
enum { LOAN_HEADER_BYTES = CACHE_LINE_BYTES };

/* jemalloc rounds a large size up by as much as a quarter. On small pages, that tail is never touched and
 * costs nothing; on huge pages it would. Index tables are larger, but they fill their blocks. So this says
 * both which allocations lie on small pages and which have the header. */
static inline bool loan_is_possible(size_t size)
{
    return size > 16 * KIB && !powerof2(size);
}

static inline struct loan *loan_of(const void *memory)
{
    return (struct loan *)((const char *)memory - LOAN_HEADER_BYTES);
}

/* Only the partition's owner. */
static inline struct loan *loan_take(const void *memory)
{
    atomic_fetch_add_explicit(&loan_of(memory)->holders, 1, memory_order_relaxed);
    return loan_of(memory);
}

/* While it is, the memory must not change. Pairs with the subtraction in loan_return(). */
static inline bool loan_is_out(const void *memory, size_t size)
{
    return loan_is_possible(size) &&
           atomic_load_explicit(&loan_of(memory)->holders, memory_order_acquire) > 1;
}

static inline void loan_return(struct loan *loan)
{
    if (loan && atomic_fetch_sub_explicit(&loan->holders, 1, memory_order_acq_rel) == 1)
        heap_free(loan, loan->size, loan->flags);
}
