/* A number that one thread at a time writes and any thread may read. It costs what a plain number does. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct counter {
    _Atomic uint64_t value;
};

static inline uint64_t counter_get(const struct counter *counter)
{
    return atomic_load_explicit(&counter->value, memory_order_relaxed);
}

static inline void counter_set(struct counter *counter, uint64_t value)
{
    atomic_store_explicit(&counter->value, value, memory_order_relaxed);
}

static inline void counter_add(struct counter *counter, uint64_t amount)
{
    counter_set(counter, counter_get(counter) + amount);
}

static inline void counter_subtract(struct counter *counter, uint64_t amount)
{
    counter_set(counter, counter_get(counter) - amount);
}
