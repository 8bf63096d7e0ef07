#include "commands/tally.h"

#include "base/clock.h"

#define STEPS_FROM(ns) (ns), (ns)*5 / 2, (ns)*5

const uint64_t LATENCY_BOUNDS_NS[LATENCY_BUCKETS - 1] = {
    STEPS_FROM(10 * NS_PER_US), STEPS_FROM(100 * NS_PER_US), STEPS_FROM(NS_PER_MS),
    STEPS_FROM(10 * NS_PER_MS), STEPS_FROM(100 * NS_PER_MS), STEPS_FROM(NS_PER_SECOND),
    10 * NS_PER_SECOND};

enum { TALLY_COUNTERS = sizeof(struct tally) / sizeof(struct counter) };

void latencies_add(struct latencies *latencies, uint64_t ns, uint64_t times)
{
    size_t bucket = 0;
    while (bucket < COUNT_OF(LATENCY_BOUNDS_NS) && ns > LATENCY_BOUNDS_NS[bucket])
        bucket++;
    counter_add(&latencies->counts[bucket], times);
    counter_add(&latencies->sum_ns, ns * times);
}

OFF_PATH void tally_count_error(struct tally *tally, const struct command *command,
                                const struct buffer *reply, size_t start)
{
    counter_add(&tally->errors[error_name_of_reply(bytes_of(reply->data + start, reply->length - start))], 1);
    if (command)
        counter_add(&tally_of_command(tally, command)->failed, 1);
}

void tally_add(struct tally *sum, const struct tally *tally)
{
    for (size_t i = 0; i < TALLY_COUNTERS; i++)
        counter_add((struct counter *)sum + i, counter_get((const struct counter *)tally + i));
}

void tally_subtract(struct tally *sum, const struct tally *tally)
{
    for (size_t i = 0; i < TALLY_COUNTERS; i++)
        counter_subtract((struct counter *)sum + i, counter_get((const struct counter *)tally + i));
}
