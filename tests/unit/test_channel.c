#include <pthread.h>
#include <sched.h>

#include "base/random.h"
#include "runtime/channel.h"
#include "unit_test.h"

struct numbered {
    uint8_t kind;
    uint64_t number;
};

static void push(struct channel *channel, uint64_t number)
{
    *(struct numbered *)channel_push(channel) = (struct numbered){SIGNAL_REPLY, number};
}

/* Takes up to `limit` signals, which must count on from `*next`. */
static void take(struct channel *channel, uint64_t *next, size_t limit)
{
    const struct signal *signals;
    for (size_t count; limit && (count = channel_peek(channel, &signals)); limit -= count) {
        count = MIN(count, limit);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(((const struct numbered *)&signals[i])->number, (*next)++);
        channel_consume(channel, count);
    }
}

static void nothing_shows_until_it_is_published_even_across_growth(void **state)
{
    (void)state;
    struct channel channel;
    channel_init(&channel);
    uint64_t next = 0;
    for (uint64_t i = 0; i < 1000; i++)
        push(&channel, i);
    take(&channel, &next, SIZE_MAX);
    assert_int_equal(next, 0);

    channel_publish(&channel);
    take(&channel, &next, SIZE_MAX);
    assert_int_equal(next, 1000);
    channel_destroy(&channel);
}

static void a_ring_that_is_emptied_in_time_stops_growing(void **state)
{
    (void)state;
    struct channel channel;
    channel_init(&channel);
    uint64_t pushed = 0, next = 0;
    for (int batch = 0; batch < 1000; batch++) {
        for (int i = 0; i < 110; i++)
            push(&channel, pushed++);
        channel_publish(&channel);
        take(&channel, &next, SIZE_MAX);
    }
    assert_int_equal(next, pushed);
    assert_int_equal(channel.producer.mask + 1, 128);
    channel_destroy(&channel);
}

enum { SIGNALS_BETWEEN_THREADS = 200000 };

static void *produce(void *channel)
{
    struct random random = {1};
    struct signal batch[300] = {0};
    for (uint64_t pushed = 0; pushed < SIGNALS_BETWEEN_THREADS; channel_publish(channel)) {
        size_t count = random_below(&random, MIN(COUNT_OF(batch), SIGNALS_BETWEEN_THREADS - pushed + 1));
        size_t together = random_below(&random, count + 1);
        for (size_t i = 0; i < together; i++)
            *(struct numbered *)&batch[i] = (struct numbered){SIGNAL_REPLY, pushed++};
        channel_push_all(channel, batch, together);
        for (size_t i = together; i < count; i++)
            push(channel, pushed++);
    }
    return NULL;
}

static void two_threads_lose_and_reorder_nothing(void **state)
{
    (void)state;
    struct channel channel;
    channel_init(&channel);
    pthread_t producer;
    assert_int_equal(pthread_create(&producer, NULL, produce, &channel), 0);
    struct random random = {2};
    for (uint64_t next = 0; next < SIGNALS_BETWEEN_THREADS;)
        take(&channel, &next, 1 + random_below(&random, 300));
    pthread_join(producer, NULL);
    channel_destroy(&channel);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_shows_until_it_is_published_even_across_growth),
        cmocka_unit_test(a_ring_that_is_emptied_in_time_stops_growing),
        cmocka_unit_test(two_threads_lose_and_reorder_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
