#include "blocks/recv/shortage.h"

#include "blocks/recv/reading.h"

#define STALLED_NS NS_PER_SECOND
/* Long enough for those who have only just stalled to be found out. */
#define PATIENCE_NS (2 * STALLED_NS)
#define ANNOUNCEMENT_INTERVAL_NS (100 * NS_PER_MS)

static void announce_shortage(struct recv *recv, uint64_t now_ns)
{
    if (now_ns < recv->next_shortage_ns)
        return;
    recv->next_shortage_ns = now_ns + ANNOUNCEMENT_INTERVAL_NS;
    const struct shape *shape = recv->pipeline->shape;
    for (unsigned i = 0; i < shape->counts[BLOCK_RECV]; i++)
        connection_post(&recv->block, shape->blocks[BLOCK_RECV][i], SIGNAL_INPUT_IS_SHORT, NULL);
}

bool shortage_is_worth_waiting(struct recv *recv, struct connection *connection)
{
    struct connection_reading *reading = &connection->reading;
    uint64_t now_ns = recv->block.worker->now_ns;
    if (!reading->gives_up_ns)
        reading->gives_up_ns = now_ns + PATIENCE_NS;
    if (now_ns >= reading->gives_up_ns || reading->bytes_needed > input_bytes_max(&recv->buffers))
        return false;
    announce_shortage(recv, now_ns);
    return true;
}

static bool has_stalled(const struct recv *recv, const struct connection *connection)
{
    const struct connection_reading *reading = &connection->reading;
    return reading->state == READING_IDLE && reading->input &&
           reading->input->capacity > INPUT_GUARANTEED_BYTES &&
           recv->block.worker->now_ns > reading->unfinished_since_ns + STALLED_NS;
}

void shortage_refuse_stalled(struct recv *recv)
{
    struct connection *connection;
    TAILQ_FOREACH (connection, &recv->all, reading.in_all) {
        if (has_stalled(recv, connection)) {
            connection->reading.must_refuse = true;
            reading_set_state(recv, connection, READING_READY);
        }
    }
}
