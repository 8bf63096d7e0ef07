/* Keeps query threads from seeing part of an atomic change. An ldm's fence is raised before the first of it
 * can show anywhere, and lowered after that ldm's last. A read stands only if the fence was down from before
 * it until after it; otherwise it goes to the ldm. Any thread. */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>

#include "base/bytes.h"

/* The low half counts the changes behind the fence, the high half those that ever were. */
struct write_fence {
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t state;
};

/* Both take NULL, for a layout without query threads. */
static inline void write_fence_raise(struct write_fence *fence)
{
    if (fence)
        atomic_fetch_add(&fence->state, (UINT64_C(1) << 32) + 1);
}

static inline void write_fence_lower(struct write_fence *fence)
{
    if (fence)
        atomic_fetch_sub(&fence->state, 1);
}

static inline uint64_t write_fence_before_read(const struct write_fence *fence)
{
    return atomic_load(&fence->state);
}

static inline bool write_fence_stayed_down(const struct write_fence *fence, uint64_t before)
{
    return (uint32_t)before == 0 && atomic_load(&fence->state) == before;
}
