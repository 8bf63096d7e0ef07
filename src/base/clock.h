/* The system's clocks. Blocks never call these: they read the time that their worker took for the batch. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)
#define CLOCK_NEVER UINT64_MAX

/* The clocks as blocks see them: the system's, or a simulation's. */
struct time_source {
    uint64_t (*monotonic_ns)(struct time_source *source);
    int64_t (*unix_ms)(struct time_source *source);
    int64_t (*unix_us)(struct time_source *source);  /* only to show it */
    uint64_t (*boot_ns)(struct time_source *source); /* it runs on while the machine is suspended */
};

static inline uint64_t clock_read_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_monotonic_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

static inline struct timespec clock_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / NS_PER_SECOND), .tv_nsec = (long)(ns % NS_PER_SECOND)};
}
