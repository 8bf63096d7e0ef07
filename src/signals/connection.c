#include "signals/connection.h"

#include "base/memory.h"
#include "signals/pipeline.h"

struct connection *connection_create(struct pipeline *pipeline, int socket, uint64_t id)
{
    struct connection *connection = memory_need_aligned(sizeof *connection);
    connection->socket = socket;
    connection->id = id;
    connection->output_memory = &pipeline->buffers.output;
    connection->reading.needs_login = true;
    STAILQ_INIT(&connection->writing.output.pieces);
    TAILQ_INIT(&connection->writing.subscriptions);
    return connection;
}
