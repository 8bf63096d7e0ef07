#include "blocks/recv/write_gate.h"

#include "blocks/recv/intake.h"
#include "signals/broadcast.h"

/* A claim beyond the need spares the writes after this one all checks. */
#define GRANT_BYTES (32 * KIB)
#define IN_FLIGHT_BYTES_MAX (256 * KIB)

/* Memory counts as tight when less is free than 1/TIGHT_SHARE of DataMemory, plus twice what the input
 * buffers hold, which stands for the writes on their way. */
enum { TIGHT_SHARE = 8 };

/* Whether memory is tight while deleted data is still being freed. An ldm can free only its own to make room,
 * so it might refuse a write that would soon fit. */
static bool awaits_freeing(const struct pipeline *pipeline)
{
    const struct quota *memory = &pipeline->store.memory;
    if (!atomic_load_explicit(&pipeline->store.freeing_count, memory_order_relaxed))
        return false;
    size_t coming_bytes = 2 * quota_used(&pipeline->buffers.input) + memory->limit / TIGHT_SHARE;
    return quota_used(memory) + coming_bytes > memory->limit || coming_bytes > heap_mappable_bytes() ||
           heap_pool_was_refused(&pipeline->store.heaps);
}

static enum redo_use use_of(const struct write_demand *demand)
{
    if (demand->grows)
        return REDO_FOR_DATA;
    return demand->only_flushes ? REDO_FOR_EMPTYING : REDO_FOR_FREEING;
}

/* durability_holds_writers() holds all writers for a backlog of redo, but only while an epoch is on its way,
 * since they might otherwise wait for ever. Until then, a single pipeline could claim any amount. This closes
 * that gap: a connection can always wait for its own earlier requests, which are taken to be as large as this
 * one. */
static bool has_too_much_in_flight(const struct durable_state *durability,
                                   const struct connection *connection, const struct write_demand *demand)
{
    return connection->reading.credits * demand->redo_bytes > IN_FLIGHT_BYTES_MAX &&
           durability_has_backlog(durability);
}

static int claim(struct recv *recv, const struct connection *connection, const struct write_demand *demand)
{
    struct pipeline *pipeline = recv->pipeline;
    struct redo_space *space = &pipeline->durability.space;
    write_gate_close(recv);
    if (demand->grows && demand->bytes > space->transaction_bytes_max)
        return BATON_REDO_TOO_LARGE;
    if (durability_holds_writers(&pipeline->durability) ||
        has_too_much_in_flight(&pipeline->durability, connection, demand))
        return intake_hold(recv);
    size_t granted = MIN(GRANT_BYTES, space->transaction_bytes_max);
    if (redo_space_try_claim(space, demand->redo_bytes + granted, REDO_FOR_DATA)) {
        recv->gate.claimed_bytes = demand->redo_bytes + granted;
        return BATON_OK;
    }
    int status = demand->redo_bytes
                     ? pipeline_claim_redo(pipeline, &recv->block, demand->redo_bytes, use_of(demand))
                     : BATON_OK;
    recv->gate.claimed_bytes = status == BATON_OK ? demand->redo_bytes : 0;
    return status == REDO_PENDING ? intake_hold(recv) : status;
}

OFF_PATH int write_gate_check_all(struct recv *recv, const struct connection *connection,
                                  const struct write_demand *demand)
{
    const struct pipeline *pipeline = recv->pipeline;
    if (atomic_load_explicit(&pipeline->admission.write_holds, memory_order_relaxed) ||
        (pipeline_published_events(pipeline) && broadcast_is_behind(pipeline)) ||
        (demand->grows && awaits_freeing(pipeline)) || eviction_holds_writers(&pipeline->store))
        return intake_hold(recv);
    int status = BATON_OK;
    if (recv->gate.is_durable)
        status = claim(recv, connection, demand);
    else
        recv->gate.claimed_bytes = SIZE_MAX;
    recv->gate.is_open =
        status == BATON_OK && !atomic_load_explicit(&pipeline->store.freeing_count, memory_order_relaxed);
    return status;
}

int write_gate_check_publishing(struct recv *recv)
{
    return broadcast_is_behind(recv->pipeline) ? intake_hold(recv) : BATON_OK;
}

void write_gate_close(struct recv *recv)
{
    if (recv->gate.is_durable)
        redo_space_release(&recv->pipeline->durability.space, recv->gate.claimed_bytes);
    recv->gate.claimed_bytes = 0;
    recv->gate.is_open = false;
}
