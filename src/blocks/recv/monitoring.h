/* MONITOR. recv writes a line for each command that it takes, and publishes those as messages, before the
 * commands go on. On recv's thread. */
#pragma once

#include "blocks/recv/recv.h"
#include "signals/broadcast.h"

/* `arguments` are in RESP, with the name. */
void monitoring_show(struct recv *recv, const struct connection *connection, const struct command *command,
                     struct bytes arguments, unsigned database);
void monitoring_show_native(struct recv *recv, const struct connection *connection,
                            const struct command *operation, uint32_t table, struct bytes key);

static inline void monitoring_flush(struct recv *recv)
{
    if (likely(!recv->monitor_lines.first))
        return;
    broadcast_post(&recv->block, recv->pipeline, recv->monitor_lines.first, 0);
    recv->monitor_lines = (struct messages){0};
}
