/* Timers by the time at which they are due. They are part of the caller's structs. All zeros is an empty
 * heap. One thread at a time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct timer {
    uint64_t due_ns; /* it must not change while the timer is in a heap */
    size_t place;
};

struct timer_heap {
    struct timer **timers;
    size_t count, capacity;
};

void timer_heap_destroy(struct timer_heap *heap);
void timer_heap_add(struct timer_heap *heap, struct timer *timer);
void timer_heap_remove(struct timer_heap *heap, struct timer *timer);

/* NULL if it is empty. */
static inline struct timer *timer_heap_first(const struct timer_heap *heap)
{
    return heap->count ? heap->timers[0] : NULL;
}
