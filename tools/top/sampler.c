#include "top/sampler.h"

#include "base/clock.h"
#include "common/print.h"
#include "common/shards.h"
#include "top/activity.h"

#include <math.h>

#define FIRST_INTERVAL_NS (200 * NS_PER_MS)
#define RECONNECT_NS (250 * NS_PER_MS)
#define PATIENCE_NS NS_PER_SECOND

int sampler_open(struct sampler *sampler, const struct target *target, double interval_seconds)
{
    *sampler =
        (struct sampler){.target = *target, .interval_ns = (uint64_t)(interval_seconds * NS_PER_SECOND)};
    sampler->target.timeout_seconds = fmin(target->timeout_seconds, 1);

    struct target first = *target;
    first.describes_shards = true;
    struct failure failure;
    int exit_status = target_read_password(target, &sampler->password, &failure)
                          ? target_connect_with(&first, &sampler->password, &sampler->connection, &failure)
                          : EXIT_WRONG_CALL;
    if (exit_status != EXIT_OK)
        return cli_fail(exit_status, "%s", failure.message);
    json_t *shards = shards_of(sampler->connection);
    shards_note_one_node(shards, "these figures are of");
    json_decref(shards);
    return EXIT_OK;
}

static void set_reading(struct sampler *sampler, json_t *stats)
{
    json_decref(sampler->activity);
    sampler->activity = activity_between(sampler->stats, stats);
    json_decref(sampler->stats);
    sampler->stats = stats;
}

void sampler_close(struct sampler *sampler)
{
    baton_close(sampler->connection);
    sampler->connection = NULL;
    set_reading(sampler, NULL);
}

static void on_stats(const baton_result *result, void *context)
{
    struct sampler *sampler = context;
    set_reading(sampler,
                result->status == BATON_OK ? json_loadb(result->data, result->length, 0, NULL) : NULL);
    if (sampler->stats)
        sampler->trouble.message[0] = '\0';
    else
        failure_set(&sampler->trouble, "%s",
                    result->status == BATON_OK ? "the node's answer is not JSON"
                                               : baton_status_text(result->status));

    /* A rate takes two readings, and nobody wants to wait long for the first. */
    sampler->readings += sampler->activity != NULL;
    sampler->due_ns = sampler->asked_ns + (sampler->activity ? sampler->interval_ns
                                                             : MIN(sampler->interval_ns, FIRST_INTERVAL_NS));
}

static void ask(struct sampler *sampler)
{
    if (!sampler->connection && target_connect_with(&sampler->target, &sampler->password,
                                                    &sampler->connection, &sampler->trouble) != EXIT_OK) {
        sampler->due_ns = clock_monotonic_ns() + RECONNECT_NS;
        return;
    }
    sampler->asked_ns = clock_monotonic_ns();
    sampler->due_ns = sampler->asked_ns + PATIENCE_NS;
    baton_stats(sampler->connection, on_stats, sampler);
    baton_send(sampler->connection);
}

static void note_silence(struct sampler *sampler, uint64_t now_ns)
{
    uint64_t silent_seconds = (now_ns - sampler->asked_ns) / NS_PER_SECOND;
    failure_set(&sampler->trouble, "the node has not answered for %s",
                quantity_duration((double)(silent_seconds * NS_PER_SECOND)).text);
    sampler->due_ns = now_ns + PATIENCE_NS;
}

int sampler_step(struct sampler *sampler, struct pollfd *wait_for)
{
    if (sampler->connection && baton_process(sampler->connection) != BATON_OK) {
        failure_set(&sampler->trouble, "%s", baton_error(sampler->connection));
        sampler_close(sampler);
        sampler->due_ns = clock_monotonic_ns() + RECONNECT_NS;
    }

    uint64_t now_ns = clock_monotonic_ns();
    if (now_ns >= sampler->due_ns && baton_pending(sampler->connection) > 0)
        note_silence(sampler, now_ns);
    else if (now_ns >= sampler->due_ns)
        ask(sampler);

    *wait_for = (struct pollfd){.fd = baton_descriptor(sampler->connection),
                                .events = baton_events(sampler->connection)};
    now_ns = clock_monotonic_ns();
    return sampler->due_ns > now_ns ? (int)((sampler->due_ns - now_ns) / NS_PER_MS) + 1 : 0;
}
