#include "base/bytes.h"
#include "base/random.h"
#include "base/timer_heap.h"
#include "unit_test.h"

enum { TIMER_COUNT = 200, STEPS = 20000 };

struct entry {
    struct timer timer;
    bool is_in_heap;
};

static uint64_t earliest_ns(const struct entry *entries)
{
    uint64_t earliest = UINT64_MAX;
    for (size_t i = 0; i < TIMER_COUNT; i++)
        if (entries[i].is_in_heap)
            earliest = MIN(earliest, entries[i].timer.due_ns);
    return earliest;
}

static void toggle(struct timer_heap *heap, struct entry *entry, uint64_t due_ns)
{
    if (entry->is_in_heap) {
        timer_heap_remove(heap, &entry->timer);
    } else {
        entry->timer.due_ns = due_ns;
        timer_heap_add(heap, &entry->timer);
    }
    entry->is_in_heap = !entry->is_in_heap;
}

/* NULL if the heap is empty. */
static struct entry *checked_first(const struct timer_heap *heap, const struct entry *entries)
{
    struct timer *first = timer_heap_first(heap);
    assert_int_equal(first ? first->due_ns : UINT64_MAX, earliest_ns(entries));
    struct entry *entry = first ? CONTAINER_OF(first, struct entry, timer) : NULL;
    assert_true(!entry || entry->is_in_heap);
    return entry;
}

static void add_and_remove_at_random(uint64_t distinct_times)
{
    struct random random = {distinct_times};
    struct entry entries[TIMER_COUNT] = {0};
    struct timer_heap heap = {0};
    for (size_t step = 0; step < STEPS; step++) {
        struct entry *first = checked_first(&heap, entries);
        toggle(&heap, first && step % 4 == 0 ? first : &entries[random_below(&random, TIMER_COUNT)],
               random_below(&random, distinct_times));
    }
    for (struct entry *first; (first = checked_first(&heap, entries));)
        toggle(&heap, first, 0);
    timer_heap_destroy(&heap);
}

static void the_first_timer_is_the_earliest_whichever_were_removed(void **state)
{
    (void)state;
    add_and_remove_at_random(UINT64_MAX);
}

static void timers_that_are_due_at_the_same_time_all_come_out(void **state)
{
    (void)state;
    add_and_remove_at_random(1);
    add_and_remove_at_random(5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_timer_is_the_earliest_whichever_were_removed),
        cmocka_unit_test(timers_that_are_due_at_the_same_time_all_come_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
