/* A limit on an amount that several threads draw from. Any thread. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct quota {
    _Atomic size_t used;
    size_t limit;
};

static inline size_t quota_used(const struct quota *quota)
{
    return atomic_load_explicit(&quota->used, memory_order_relaxed);
}

/* Takes the amount even if that passes the limit. */
static inline void quota_force(struct quota *quota, size_t amount)
{
    atomic_fetch_add_explicit(&quota->used, amount, memory_order_relaxed);
}

static inline void quota_give(struct quota *quota, size_t amount)
{
    atomic_fetch_sub_explicit(&quota->used, amount, memory_order_relaxed);
}

/* For a taker that must leave something for others, and so has a lower limit. */
static inline bool quota_take_within(struct quota *quota, size_t amount, size_t limit)
{
    size_t used = quota_used(quota);
    do {
        if (used + amount > limit)
            return false;
    } while (!atomic_compare_exchange_weak(&quota->used, &used, used + amount));
    return true;
}

static inline bool quota_take(struct quota *quota, size_t amount)
{
    return quota_take_within(quota, amount, quota->limit);
}

/* Whether the limit is passed by more than half. That can happen where takers use quota_force(), and whoever
 * should then free something lags behind. */
static inline bool quota_is_far_exceeded(const struct quota *quota)
{
    return quota_used(quota) > quota->limit + quota->limit / 2;
}
