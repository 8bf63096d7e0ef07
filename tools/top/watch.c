#include "top/watch.h"

#include "base/clock.h"
#include "common/print.h"
#include "common/shards.h"
#include "top/activity.h"

#include <math.h>

#define FIRST_INTERVAL_NS (200 * NS_PER_MS)
#define RECONNECT_NS (250 * NS_PER_MS)
#define PATIENCE_NS NS_PER_SECOND

int watch_open(struct watch *watch, const struct target *target, double interval_seconds)
{
    *watch = (struct watch){.target = *target, .interval_ns = (uint64_t)(interval_seconds * NS_PER_SECOND)};
    watch->target.timeout_seconds = fmin(target->timeout_seconds, 1);

    struct target first = *target;
    first.describes_shards = true;
    struct failure failure;
    int exit_status = target_read_password(target, &watch->password, &failure)
                          ? target_connect_with(&first, &watch->password, &watch->connection, &failure)
                          : EXIT_WRONG_CALL;
    if (exit_status != EXIT_OK)
        return cli_fail(exit_status, "%s", failure.message);
    json_t *shards = shards_of(watch->connection);
    shards_note_one_node(shards, "these figures are of");
    json_decref(shards);
    return EXIT_OK;
}

static void set_reading(struct watch *watch, json_t *stats)
{
    json_decref(watch->activity);
    watch->activity = activity_between(watch->stats, stats);
    json_decref(watch->stats);
    watch->stats = stats;
}

void watch_close(struct watch *watch)
{
    baton_close(watch->connection);
    watch->connection = NULL;
    set_reading(watch, NULL);
}

static void on_stats(const baton_result *result, void *context)
{
    struct watch *watch = context;
    set_reading(watch, result->status == BATON_OK ? json_loadb(result->data, result->length, 0, NULL) : NULL);
    if (watch->stats)
        watch->trouble.message[0] = '\0';
    else
        failure_set(&watch->trouble, "%s",
                    result->status == BATON_OK ? "the node's answer is not JSON"
                                               : baton_status_text(result->status));

    /* A rate takes two readings, and nobody wants to wait long for the first. */
    watch->readings += watch->activity != NULL;
    watch->due_ns =
        watch->asked_ns + (watch->activity ? watch->interval_ns : MIN(watch->interval_ns, FIRST_INTERVAL_NS));
}

static void ask(struct watch *watch)
{
    if (!watch->connection && target_connect_with(&watch->target, &watch->password, &watch->connection,
                                                  &watch->trouble) != EXIT_OK) {
        watch->due_ns = clock_monotonic_ns() + RECONNECT_NS;
        return;
    }
    watch->asked_ns = clock_monotonic_ns();
    watch->due_ns = watch->asked_ns + PATIENCE_NS;
    baton_stats(watch->connection, on_stats, watch);
    baton_send(watch->connection);
}

static void note_silence(struct watch *watch, uint64_t now_ns)
{
    uint64_t silent_seconds = (now_ns - watch->asked_ns) / NS_PER_SECOND;
    failure_set(&watch->trouble, "the node has not answered for %s",
                quantity_duration((double)(silent_seconds * NS_PER_SECOND)).text);
    watch->due_ns = now_ns + PATIENCE_NS;
}

int watch_step(struct watch *watch, struct pollfd *wait_for)
{
    if (watch->connection && baton_process(watch->connection) != BATON_OK) {
        failure_set(&watch->trouble, "%s", baton_error(watch->connection));
        watch_close(watch);
        watch->due_ns = clock_monotonic_ns() + RECONNECT_NS;
    }

    uint64_t now_ns = clock_monotonic_ns();
    if (now_ns >= watch->due_ns && baton_pending(watch->connection) > 0)
        note_silence(watch, now_ns);
    else if (now_ns >= watch->due_ns)
        ask(watch);

    *wait_for =
        (struct pollfd){.fd = baton_descriptor(watch->connection), .events = baton_events(watch->connection)};
    now_ns = clock_monotonic_ns();
    return watch->due_ns > now_ns ? (int)((watch->due_ns - now_ns) / NS_PER_MS) + 1 : 0;
}
