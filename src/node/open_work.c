#include "node/open_work.h"

#include <netdb.h>

#include "blocks/recv/recv.h"
#include "blocks/tc/transactions.h"

struct holder {
    const struct connection *connection; /* NULL if no client has a transaction to end */
    uint64_t since_ns;
};

static struct holder find_oldest_holder(const struct shape *shape)
{
    struct holder oldest = {.since_ns = CLOCK_NEVER};
    for (unsigned i = 0; i < shape->counts[BLOCK_RECV]; i++) {
        const struct connection *connection;
        TAILQ_FOREACH (connection, &recv_of(shape->blocks[BLOCK_RECV][i])->all, reading.in_all) {
            uint64_t since_ns = transactions_open_since_ns(connection);
            if (since_ns < oldest.since_ns)
                oldest = (struct holder){connection, since_ns};
        }
    }
    return oldest;
}

void open_work_describe(const struct pipeline *pipeline, uint64_t waited_ns, struct failure *failure)
{
    struct holder holder = find_oldest_holder(pipeline->shape);
    if (!holder.connection) {
        failure_set(failure, "transactions or commands were still running after %lu ms; try again",
                    waited_ns / NS_PER_MS);
        return;
    }
    char peer[NI_MAXHOST];
    struct network *network = pipeline->outside.network;
    network->name_peer(network, holder.connection->socket, peer, sizeof peer);
    uint64_t open_ns = pipeline->outside.time->monotonic_ns(pipeline->outside.time) - holder.since_ns;
    unsigned count = atomic_load(&pipeline->admission.open_transactions);
    failure_set(
        failure,
        "connection %lu%s%s has had a transaction open for %.1f s (%u open in all), and a reshape waits "
        "only %lu ms; end it or close that client, and try again",
        holder.connection->id, *peer ? " from " : "", peer, (double)open_ns / NS_PER_SECOND, count,
        waited_ns / NS_PER_MS);
}
