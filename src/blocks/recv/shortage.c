#include "blocks/recv/shortage.h"

#define STALLED_NS NS_PER_SECOND
/* Long enough for those who have only just stalled to be found out. */
#define PATIENCE_NS (2 * STALLED_NS)
#define COMPLAINT_INTERVAL_NS (100 * NS_PER_MS)

static void complain(struct recv *recv, uint64_t now_ns)
{
    if (now_ns < recv->next_complaint_ns)
        return;
    recv->next_complaint_ns = now_ns + COMPLAINT_INTERVAL_NS;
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
    complain(recv, now_ns);
    return true;
}

bool shortage_is_to_blame(const struct recv *recv, const struct connection *connection)
{
    const struct connection_reading *reading = &connection->reading;
    return reading->state == READING_IDLE && reading->input &&
           reading->input->capacity > INPUT_GUARANTEED_BYTES &&
           recv->block.worker->now_ns > reading->unfinished_since_ns + STALLED_NS;
}
