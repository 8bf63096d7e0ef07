/* Which writes recv lets in. On recv's thread.
 *
 * When the node can't keep up with writes, they wait here, in their connection's input, where they hold no
 * lock and no credit. That is so while the disk or a checkpoint is behind, while memory is being freed or
 * evicted, and while keyspace events pile up.
 *
 * Writes also claim their redo here, so that few have to wait for it in an ldm. The first write of a turn
 * passes all checks, and claims more than it needs. That opens the gate: the turn's further writes only
 * subtract from the claim, and the rest goes back at the turn's end. */
#pragma once

#include "blocks/recv/recv.h"
#include "commands/command_list.h"

int write_gate_check_all(struct recv *recv, const struct connection *connection,
                         const struct write_demand *demand);

/* Returns an enum baton_status, or INTAKE_PAUSES. After BATON_OK, write_gate_take_claim() may follow. */
static inline int write_gate_check(struct recv *recv, const struct connection *connection,
                                   const struct write_demand *demand)
{
    return likely(recv->gate.is_open && demand->redo_bytes <= recv->gate.claimed_bytes)
               ? BATON_OK
               : write_gate_check_all(recv, connection, demand);
}

/* Returns BATON_OK or INTAKE_PAUSES. */
int write_gate_check_publishing(struct recv *recv);

/* Returns the claim, which then goes with the request. */
static inline size_t write_gate_take_claim(struct recv *recv, size_t redo_bytes)
{
    size_t bytes = recv->gate.is_durable ? redo_bytes : 0;
    recv->gate.claimed_bytes -= bytes;
    return bytes;
}

/* At the end of each turn. */
void write_gate_close(struct recv *recv);
