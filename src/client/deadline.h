/* Timeouts as points on the monotonic clock, so that one can span many waits. Any thread. */
#pragma once

#include "base/clock.h"

#include <stdbool.h>

#define DEADLINE_PAST UINT64_C(0)

/* A negative timeout is for ever. */
static inline uint64_t deadline_after(int timeout_ms)
{
    if (timeout_ms <= 0)
        return timeout_ms == 0 ? DEADLINE_PAST : CLOCK_NEVER;
    return clock_monotonic_ns() + (uint64_t)timeout_ms * NS_PER_MS;
}

/* As poll() takes it: rounded up, and -1 for ever. */
static inline int deadline_left_ms(uint64_t deadline_ns)
{
    if (deadline_ns == DEADLINE_PAST || deadline_ns == CLOCK_NEVER)
        return deadline_ns == DEADLINE_PAST ? 0 : -1;
    uint64_t now_ns = clock_monotonic_ns();
    return now_ns >= deadline_ns ? 0 : (int)((deadline_ns - now_ns + NS_PER_MS - 1) / NS_PER_MS);
}

static inline bool deadline_passed(uint64_t deadline_ns)
{
    return deadline_left_ms(deadline_ns) == 0;
}
