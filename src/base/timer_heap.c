#include "base/timer_heap.h"

#include <stdlib.h>

#include "base/memory.h"

void timer_heap_destroy(struct timer_heap *heap)
{
    free(heap->timers);
}

static void put(struct timer_heap *heap, size_t place, struct timer *timer)
{
    heap->timers[place] = timer;
    timer->place = place;
}

/* Moves a free place up or down to where the timer belongs. */
static void settle(struct timer_heap *heap, size_t place, struct timer *timer)
{
    struct timer **timers = heap->timers;
    for (size_t parent; place > 0 && timer->due_ns < timers[parent = (place - 1) / 2]->due_ns; place = parent)
        put(heap, place, timers[parent]);
    for (size_t child; (child = 2 * place + 1) < heap->count; place = child) {
        child += child + 1 < heap->count && timers[child + 1]->due_ns < timers[child]->due_ns;
        if (timer->due_ns <= timers[child]->due_ns)
            break;
        put(heap, place, timers[child]);
    }
    put(heap, place, timer);
}

void timer_heap_add(struct timer_heap *heap, struct timer *timer)
{
    if (heap->count == heap->capacity) {
        heap->capacity = 2 * heap->capacity + 1;
        heap->timers = memory_need_resize(heap->timers, heap->capacity * sizeof(struct timer *));
    }
    settle(heap, heap->count++, timer);
}

void timer_heap_remove(struct timer_heap *heap, struct timer *timer)
{
    struct timer *last = heap->timers[--heap->count];
    if (last != timer)
        settle(heap, timer->place, last);
}
