#include "blocks/main/listener.h"

#include <errno.h>

#include "base/log.h"

#define RETRY_NS (50 * NS_PER_MS)
#define AWAIT_SPARE_NS (2 * NS_PER_MS)
#define WARNING_INTERVAL_NS (10 * NS_PER_SECOND)

/* A recv block gets the connections of its own CPU while it has at most a quarter more than the lightest. */
enum { ACCEPTS_FOR_A_TURN = 32, IMBALANCE_DIVISOR = 4 };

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
    const struct surroundings *outside = &listener->pipeline->outside;
    for (size_t i = 0; i < outside->listener_count; i++)
        if (!poller->watch(poller, outside->listeners[i], &listener->watcher))
            return false;
    return true;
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
    return nearest &&
                   connections_of(shape, nearest) <=
                       connections_of(shape, lightest) + connections_of(shape, lightest) / IMBALANCE_DIVISOR
               ? nearest
               : lightest;
}

/* The blocks of one type that are on the same NUMA node as a recv block. */
struct neighbours {
    unsigned count;
    struct block *blocks[LAYOUT_THREADS_OF_A_TYPE_MAX];
};

static void find_neighbours(struct neighbours *found, const struct shape *shape, enum block_type type,
                            const struct block *recv)
{
    found->count = 0;
    for (unsigned i = 0; i < shape->counts[type]; i++)
        if (shape->blocks[type][i]->home->plan->numa_node == recv->home->plan->numa_node)
            found->blocks[found->count++] = shape->blocks[type][i];
}

/* A block on recv's own thread, if there is one, saves a hand-over. Otherwise connections take turns: within
 * recv's NUMA node, if that has the same share of these blocks as of the recv blocks. */
static struct block *choose_beside(const struct shape *shape, enum block_type type,
                                   const struct connection *connection, const struct neighbours *recvs)
{
    require(shape->counts[type] > 0);
    for (unsigned i = 0; shape->counts[type] == shape->counts[BLOCK_RECV] && i < shape->counts[type]; i++)
        if (shape->blocks[type][i]->home == connection->recv->home)
            return shape->blocks[type][i];
    struct neighbours near;
    find_neighbours(&near, shape, type, connection->recv);
    if (near.count && near.count * shape->counts[BLOCK_RECV] == recvs->count * shape->counts[type])
        return near.blocks[shape->turns[recvs->blocks[0]->index] % near.count];
    return shape->blocks[type][connection->id % shape->counts[type]];
}

void listener_assign(struct pipeline *pipeline, struct connection *connection)
{
    connection->recv = choose_recv(pipeline, connection->socket);
    struct neighbours recvs;
    find_neighbours(&recvs, pipeline->shape, BLOCK_RECV, connection->recv);
    require(recvs.count > 0);
    pipeline->shape->turns[recvs.blocks[0]->index]++;
    connection->tc = choose_beside(pipeline->shape, BLOCK_TC, connection, &recvs);
    connection->send = choose_beside(pipeline->shape, BLOCK_SEND, connection, &recvs);
    connection->routing.reader = NULL;
    connection->routing.unticketed = (struct unticketed_requests){0};
    atomic_fetch_add(&pipeline->shape->connection_counts[connection->recv->index], 1);
}

static void wait_for_descriptors(struct listener *listener, uint64_t now_ns, int error)
{
    listener->retry_ns = now_ns + RETRY_NS;
    if (listener->warned_ns && now_ns < listener->warned_ns + WARNING_INTERVAL_NS)
        return;
    listener->warned_ns = now_ns;
    log_warning("can't accept connections: %s; new clients wait, and the node keeps trying", strerror(error));
}

static bool has_place(const struct admission *admission)
{
    return atomic_load(&admission->spare_count) < admission->spare_places ||
           atomic_load(&admission->connection_count) < admission->max_clients;
}

static void welcome(struct listener *listener, struct block *main_block, int socket)
{
    struct admission *admission = &listener->pipeline->admission;
    counter_add(&admission->accepted, 1);
    struct connection *connection =
        connection_create(listener->pipeline, socket, counter_get(&admission->accepted));
    connection->reading.since_ns = main_block->worker->now_ns;
    if (!admission_take_place(&admission->connection_count, admission->max_clients)) {
        connection->reading.place = PLACE_SPARE;
        atomic_fetch_add(&admission->spare_count, 1);
    }
    listener_assign(listener->pipeline, connection);
    connection_post(main_block, connection->recv, SIGNAL_ADOPT, connection);
}

/* The listening sockets take turns. -EAGAIN if none has a connection. */
static int accept_any(struct listener *listener, struct block *main_block)
{
    const struct surroundings *outside = &listener->pipeline->outside;
    int socket = -EAGAIN;
    for (size_t i = 0; i < outside->listener_count && socket == -EAGAIN; i++) {
        listener->turn = (listener->turn + 1) % outside->listener_count;
        socket = outside->network->accept(outside->network, outside->listeners[listener->turn]);
        counter_add(&main_block->worker->counters.syscalls, 1);
    }
    return socket;
}

/* A client that can't be accepted just now stays in the kernel's queue. */
size_t listener_accept(struct listener *listener, struct block *main_block)
{
    if (likely(!listener->is_ready) || atomic_load(&listener->pipeline->admission.level) == ADMIT_NOTHING)
        return 0;
    uint64_t now_ns = main_block->worker->now_ns;
    size_t count = 0;
    for (; listener->is_ready && now_ns >= listener->retry_ns && count < ACCEPTS_FOR_A_TURN; count++) {
        if (!has_place(&listener->pipeline->admission)) {
            listener->retry_ns = now_ns + AWAIT_SPARE_NS;
            break;
        }
        int socket = accept_any(listener, main_block);
        if (socket >= 0) {
            welcome(listener, main_block, socket);
        } else if (socket == -EAGAIN) {
            listener->is_ready = false;
        } else if (socket != -ECONNABORTED) {
            wait_for_descriptors(listener, now_ns, -socket);
        }
    }
    if (now_ns < listener->retry_ns)
        block_set_timer(main_block, listener->retry_ns);
    return count;
}
