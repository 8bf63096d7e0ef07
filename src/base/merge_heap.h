/* A binary heap of sorted streams, for merging them: `streams[0]` is the one whose next item comes first. One
 * thread at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct merge_heap {
    void **streams;
    size_t count;
};

/* Whether the next item of `a` comes before that of `b`. */
typedef bool merge_order(const void *context, const void *a, const void *b);

/* Always inlined, so that the comparison is too. */
static inline __attribute__((always_inline)) void
merge_heap_sink(struct merge_heap *heap, size_t at, merge_order *comes_first, const void *context)
{
    void *sinking = heap->streams[at];
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child +=
            child + 1 < heap->count && comes_first(context, heap->streams[child + 1], heap->streams[child]);
        if (!comes_first(context, heap->streams[child], sinking))
            break;
        heap->streams[at] = heap->streams[child];
    }
    heap->streams[at] = sinking;
}

static inline __attribute__((always_inline)) void
merge_heap_order(struct merge_heap *heap, merge_order *comes_first, const void *context)
{
    for (size_t at = heap->count / 2; at-- > 0;)
        merge_heap_sink(heap, at, comes_first, context);
}

/* After the first stream has moved on, or ended. */
static inline __attribute__((always_inline)) void
merge_heap_update(struct merge_heap *heap, bool has_ended, merge_order *comes_first, const void *context)
{
    if (has_ended)
        heap->streams[0] = heap->streams[--heap->count];
    if (heap->count > 1)
        merge_heap_sink(heap, 0, comes_first, context);
}
