#include "blocks/main/listener.h"

#include <errno.h>

#include "base/log.h"

#define RETRY_NS (50 * NS_PER_MS)
#define WARNING_INTERVAL_NS (10 * NS_PER_SECOND)

/* A recv block gets the connections of its own CPU while it has at most a quarter more than the lightest. */
enum { ACCEPTS_FOR_A_TURN = 32, IMBALANCE_SHARE = 4 };

static void on_ready(struct watcher *watcher, unsigned readiness)
{
    (void)readiness;
    CONTAINER_OF(watcher, struct listener, watcher)->is_ready = true;
}

void listener_init(struct listener *listener, struct pipeline *pipeline)
{
    *listener = (struct listener){.watcher = {on_ready}, .pipeline = pipeline};
}

bool listener_watch(struct listener *listener, struct poller *poller)
{
    return poller->watch(poller, listener->pipeline->outside.listener, &listener->watcher);
}

static unsigned connections_of(const struct shape *shape, const struct block *recv)
{
    return atomic_load(&shape->connection_counts[recv->index]);
}

/* The recv block on the CPU that handles the socket's packets finds them in its cache. */
static struct block *choose_recv(const struct pipeline *pipeline, int socket)
{
    const struct shape *shape = pipeline->shape;
    struct block *const *recvs = shape->blocks[BLOCK_RECV], *lightest = recvs[0], *nearest = NULL;
    struct network *network = pipeline->outside.network;
    int cpu = shape->counts[BLOCK_RECV] > 1 ? network->incoming_cpu(network, socket) : -1;
    for (unsigned i = 0; i < shape->counts[BLOCK_RECV]; i++) {
        if (connections_of(shape, recvs[i]) < connections_of(shape, lightest))
            lightest = recvs[i];
        if (cpu >= 0 && CPU_ISSET(cpu, &recvs[i]->home->plan->cpus) &&
            (!nearest || connections_of(shape, recvs[i]) < connections_of(shape, nearest)))
            nearest = recvs[i];
    }
    return nearest && connections_of(shape, nearest) <=
                          connections_of(shape, lightest) + connections_of(shape, lightest) / IMBALANCE_SHARE
               ? nearest
               : lightest;
}

/* A block on recv's own thread, if there is one, saves a hand-over. Otherwise connections take turns. */
static struct block *choose_beside(const struct shape *shape, enum block_type type,
                                   const struct connection *connection)
{
    require(shape->counts[type] > 0);
    for (unsigned i = 0; shape->counts[type] == shape->counts[BLOCK_RECV] && i < shape->counts[type]; i++)
        if (shape->blocks[type][i]->home == connection->recv->home)
            return shape->blocks[type][i];
    return shape->blocks[type][connection->id % shape->counts[type]];
}

void listener_assign(struct pipeline *pipeline, struct connection *connection)
{
    connection->recv = choose_recv(pipeline, connection->socket);
    connection->tc = choose_beside(pipeline->shape, BLOCK_TC, connection);
    connection->send = choose_beside(pipeline->shape, BLOCK_SEND, connection);
    connection->routing.reader = NULL;
    connection->routing.unticketed = (struct unticketed_requests){0};
    atomic_fetch_add(&pipeline->shape->connection_counts[connection->recv->index], 1);
}

static void warn(struct listener *listener, uint64_t now_ns, const char *what, const char *why)
{
    if (listener->warned_ns && now_ns < listener->warned_ns + WARNING_INTERVAL_NS)
        return;
    listener->warned_ns = now_ns;
    log_warning("%s: %s", what, why);
}

/* The client has not spoken yet, so it gets Redis's words, which libbaton knows too. */
static void turn_away(struct network *network, int socket)
{
    static char refusal[] = "-ERR max number of clients reached\r\n";
    network->send(network, socket, &(struct iovec){refusal, sizeof refusal - 1}, 1);
    network->close(network, socket);
}

static void welcome(struct listener *listener, struct block *main_block, int socket)
{
    struct pipeline *pipeline = listener->pipeline;
    if (atomic_load(&pipeline->admission.connection_count) >= pipeline->admission.max_clients) {
        warn(listener, main_block->worker->now_ns, "refusing connections", "the node has reached MaxClients");
        turn_away(pipeline->outside.network, socket);
        return;
    }
    struct connection *connection = connection_create(pipeline, socket, ++listener->accepted_count);
    listener_assign(pipeline, connection);
    connection_post(main_block, connection->recv, SIGNAL_ADOPT, connection);
}

size_t listener_accept(struct listener *listener, struct block *main_block)
{
    if (likely(!listener->is_ready) || atomic_load(&listener->pipeline->admission.level) == ADMIT_NOTHING)
        return 0;
    struct network *network = listener->pipeline->outside.network;
    uint64_t now_ns = main_block->worker->now_ns;
    size_t count = 0;
    for (; listener->is_ready && now_ns >= listener->retry_ns && count < ACCEPTS_FOR_A_TURN; count++) {
        int socket = network->accept(network, listener->pipeline->outside.listener);
        counter_add(&main_block->worker->counters.syscalls, 1);
        if (socket >= 0) {
            welcome(listener, main_block, socket);
        } else if (socket == -EAGAIN) {
            listener->is_ready = false;
        } else if (socket != -ECONNABORTED) {
            /* Most likely there are no descriptors. The client stays in the kernel's queue meanwhile. */
            warn(listener, now_ns, "can't accept connections", strerror(-socket));
            listener->retry_ns = now_ns + RETRY_NS;
        }
    }
    if (now_ns < listener->retry_ns)
        block_set_timer(main_block, listener->retry_ns);
    return count;
}
