#include "blocks/recv/blocked_clients.h"

#include "signals/batch.h"

/* A timeout beyond this is none. */
#define TIMED_MS_MAX (INT64_C(1) << 42)

void blocked_clients_adopt(struct recv *recv, struct connection *connection)
{
    struct timer *timeout = &connection->reading.block_timeout;
    if (!timeout->due_ns)
        return;
    timer_heap_add(&recv->block_timeouts, timeout);
    block_set_timer(&recv->block, timeout->due_ns);
}

void blocked_clients_forget(struct recv *recv, struct connection *connection)
{
    if (connection->reading.block_timeout.due_ns)
        timer_heap_remove(&recv->block_timeouts, &connection->reading.block_timeout);
}

static void set_timeout(struct recv *recv, struct connection *connection, uint64_t due_ns)
{
    blocked_clients_forget(recv, connection);
    connection->reading.block_timeout.due_ns = due_ns;
    blocked_clients_adopt(recv, connection);
}

/* The round's time is from before the command was read, and would end the wait early. The timeout of a
 * command that is answered stays, until it passes or the next replaces it. */
void blocked_clients_begin(struct recv *recv, struct connection *connection, int64_t timeout_ms)
{
    /* The request's signal publishes these. */
    atomic_store_explicit(&connection->blocked.end,
                          connection->reading.has_hung_up ? BLOCKING_TIMES_OUT : BLOCKING_GOES_ON,
                          memory_order_relaxed);
    atomic_store_explicit(&connection->blocked.was_ended_early, false, memory_order_relaxed);
    connection->reading.has_just_blocked = true;
    bool has_timeout = timeout_ms > 0 && timeout_ms <= TIMED_MS_MAX;
    set_timeout(recv, connection,
                has_timeout ? worker_read_clock(recv->block.worker) + (uint64_t)timeout_ms * NS_PER_MS : 0);
}

/* If an ldm has the task just now, it looks at `end` after it has put the task back. */
void blocked_clients_end(struct recv *recv, struct connection *connection, enum blocking_end end)
{
    set_timeout(recv, connection, 0);
    atomic_store(&connection->blocked.end, end);
    struct task *task = connection_take_blocked_task(connection);
    if (task)
        batch_post_retry(&recv->block, recv->pipeline, task);
}

/* `was_ended_early` may be left from a wait that timed out before the hang-up, which must not count for
 * blocked_clients_has_left(). */
void blocked_clients_on_hang_up(struct recv *recv, struct connection *connection)
{
    atomic_store(&connection->blocked.was_ended_early, false);
    blocked_clients_end(recv, connection, BLOCKING_TIMES_OUT);
}

void blocked_clients_on_timer(struct recv *recv)
{
    struct timer *first;
    while ((first = timer_heap_first(&recv->block_timeouts)) && first->due_ns <= recv->block.worker->now_ns)
        blocked_clients_end(recv, CONTAINER_OF(first, struct connection, reading.block_timeout),
                            BLOCKING_TIMES_OUT);
    if (first)
        block_set_timer(&recv->block, first->due_ns);
}
