#include "blocks/recv/monitoring.h"

#include <stdio.h>

#include "commands/monitor_line.h"
#include "protocol/resp_reply.h"

static void show(struct recv *recv, const struct connection *connection, struct monitored command)
{
    struct pipeline *pipeline = recv->pipeline;
    struct peer_name peer = recv_name_peer(recv, connection);
    command.unix_us = pipeline->outside.time->unix_us(pipeline->outside.time);
    command.source = peer.text;
    monitor_line_add(&recv->monitor_lines, &pipeline->buffers.output, &pipeline->store.hasher, &command);
}

OFF_PATH void monitoring_show(struct recv *recv, const struct connection *connection,
                              const struct command *command, struct bytes arguments, unsigned database)
{
    if (monitor_line_shows(command))
        show(recv, connection,
             (struct monitored){.database = database,
                                .arguments = arguments,
                                .has_secrets = command->traits & COMMAND_HAS_SECRETS});
}

/* A typed table's key is not text, so the table's name stands for it. */
OFF_PATH void monitoring_show_native(struct recv *recv, const struct connection *connection,
                                     const struct command *operation, uint32_t table, struct bytes key)
{
    char name[sizeof "NATIVE_" + sizeof operation->name];
    snprintf(name, sizeof name, "NATIVE_%s", operation->name);
    struct table_name table_name;
    if (table != BATON_TABLE_KV)
        key = bytes_of_string(
            table_names_find(&recv->pipeline->table_names, table, &table_name) ? table_name.text : "");
    struct buffer arguments = {0};
    reply_string(&arguments, name);
    reply_bulk(&arguments, key);
    if (!arguments.failed)
        show(recv, connection, (struct monitored){.arguments = buffer_bytes(&arguments)});
    buffer_free(&arguments);
}
