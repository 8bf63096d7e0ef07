#include "sockets.h"

#include <errno.h>
#include <sys/param.h>

#include "base/require.h"
#include "scenario.h"
#include "sleeper.h"

enum { SOCKETS_MAX = 256, DEAFNESS_ODDS = 30, INCOMING_CPUS = 4 };

struct simulated_poller {
    struct sleeper sleeper;
    LIST_ENTRY(simulated_poller) link;
    struct {
        struct watcher *watcher;
        bool has_edge;
    } watches[SOCKETS_MAX];
};

static struct {
    struct network network;
    LIST_HEAD(, simulated_poller) pollers;
    struct socket *sockets[SOCKETS_MAX];
    int last_socket, last_accepted;
} net;

static struct simulated_poller *poller_of(const struct poller *poller)
{
    return CONTAINER_OF(poller, struct simulated_poller, sleeper.poller);
}

static struct socket *open_socket(int number)
{
    require(number > LISTENING_SOCKET && number <= net.last_accepted && !net.sockets[number]->is_closed);
    return net.sockets[number];
}

static void set_edge(struct simulated_poller *poller, int number, bool has_edge)
{
    poller->sleeper.edge_count += has_edge - poller->watches[number].has_edge;
    poller->watches[number].has_edge = has_edge;
}

static void announce(int number)
{
    struct simulated_poller *poller;
    LIST_FOREACH (poller, &net.pollers, link)
        if (poller->watches[number].watcher)
            set_edge(poller, number, true);
}

static unsigned readiness_of(int number)
{
    if (number == LISTENING_SOCKET)
        return net.last_accepted < net.last_socket ? READY_TO_READ : 0;
    const struct socket *socket = net.sockets[number];
    if (socket->is_reset)
        return READY_TO_READ | READY_TO_WRITE | READY_HUNG_UP;
    return (tape_length(&socket->arrived) ? READY_TO_READ : 0) |
           (socket->is_shut_down ? READY_TO_READ | READY_HUNG_UP : 0) |
           (socket->unread_bytes < scenario.socket_bytes ? READY_TO_WRITE : 0);
}

static void rearm(struct poller *poller, int number, struct watcher *watcher)
{
    if (number != LISTENING_SOCKET)
        open_socket(number);
    poller_of(poller)->watches[number].watcher = watcher;
    set_edge(poller_of(poller), number, true);
}

static bool watch(struct poller *poller, int number, struct watcher *watcher)
{
    rearm(poller, number, watcher);
    return true;
}

static unsigned poll_sockets(struct poller *any, uint64_t timeout_ns)
{
    require(timeout_ns == 0);
    struct simulated_poller *poller = poller_of(any);
    unsigned called = 0;
    poller->sleeper.is_woken = false;
    for (int number = 0; poller->sleeper.edge_count > 0; number++) {
        unsigned readiness = poller->watches[number].has_edge ? readiness_of(number) : 0;
        set_edge(poller, number, false);
        if (readiness) {
            poller->watches[number].watcher->on_ready(poller->watches[number].watcher, readiness);
            called++;
        }
    }
    return called;
}

static void destroy_poller(struct poller *poller)
{
    LIST_REMOVE(poller_of(poller), link);
}

static struct poller *create_poller(struct network *network)
{
    (void)network;
    struct simulated_poller *poller = world_allocate(sizeof *poller);
    poller->sleeper.poller = (struct poller){watch, rearm, poll_sockets, sleeper_wake, destroy_poller, NULL};
    LIST_INSERT_HEAD(&net.pollers, poller, link);
    return &poller->sleeper.poller;
}

static int accept_socket(struct network *network, int listener)
{
    (void)network, (void)listener;
    return net.last_accepted < net.last_socket ? ++net.last_accepted : -EAGAIN;
}

static int incoming_cpu(struct network *network, int number)
{
    (void)network;
    return number % INCOMING_CPUS;
}

static void name_no_peer(struct network *network, int socket, char *text, size_t size)
{
    (void)network, (void)socket, (void)size;
    *text = 0;
}

static ssize_t receive_bytes(struct network *network, int number, void *bytes, size_t size)
{
    (void)network;
    struct socket *socket = open_socket(number);
    size_t length = MIN(size, tape_length(&socket->arrived));
    if (length == 0)
        return socket->is_reset ? -ECONNRESET : socket->is_shut_down ? 0 : -EAGAIN;
    bytes_copy(bytes, tape_take(&socket->arrived, length));
    socket->read_bytes += length;
    socket->peer->on_read(socket->peer);
    return (ssize_t)length;
}

static ssize_t send_pieces(struct network *network, int number, const struct iovec *pieces, size_t count)
{
    (void)network;
    struct socket *socket = open_socket(number);
    if (socket->is_reset)
        return -EPIPE;
    size_t unread_before = socket->unread_bytes;
    for (size_t i = 0; i < count; i++) {
        struct bytes taken = bytes_of(pieces[i].iov_base,
                                      MIN(pieces[i].iov_len, scenario.socket_bytes - socket->unread_bytes));
        tape_append(&socket->received, taken);
        world_fingerprint(taken);
        socket->unread_bytes += taken.length;
    }
    world_count(TALLY_FULL_SOCKETS, socket->unread_bytes == scenario.socket_bytes);
    socket->peer->on_bytes(socket->peer, &socket->received);
    return socket->unread_bytes > unread_before ? (ssize_t)(socket->unread_bytes - unread_before) : -EAGAIN;
}

static void end(struct socket *socket)
{
    struct simulated_poller *poller;
    LIST_FOREACH (poller, &net.pollers, link) {
        set_edge(poller, socket->number, false);
        poller->watches[socket->number].watcher = NULL;
    }
    socket->is_closed = true;
    scheduler_remove(&socket->actor);
    socket->peer->on_closed(socket->peer);
}

static void close_socket(struct network *network, int number)
{
    (void)network;
    end(open_socket(number));
}

/* The client sees the end, and closes too. */
static void shut_down(struct network *network, int number)
{
    (void)network;
    sockets_shut_down(open_socket(number));
}

static bool has_vanished(struct network *network, int number, uint32_t silence_ms)
{
    (void)network, (void)silence_ms;
    open_socket(number);
    return false;
}

static bool is_local(struct network *network, int number)
{
    (void)network, (void)number;
    return true;
}

struct network *sockets_begin(void)
{
    memset(&net, 0, sizeof net);
    net.network =
        (struct network){create_poller, accept_socket, incoming_cpu, receive_bytes, send_pieces, close_socket,
                         name_no_peer,  shut_down,     has_vanished, is_local,      NULL};
    return &net.network;
}

void sockets_close_all(void)
{
    for (int number = LISTENING_SOCKET + 1; number <= net.last_socket; number++)
        if (!net.sockets[number]->is_closed)
            end(net.sockets[number]);
}

static uint64_t delivery_due_ns(const struct socket *socket)
{
    bool has_news = tape_length(&socket->sent) > 0 || socket->must_shut_down;
    return has_news && !socket->is_shut_down ? socket->silent_until_ns : CLOCK_NEVER;
}

static uint64_t reading_due_ns(const struct socket *socket)
{
    return socket->unread_bytes ? socket->deaf_until_ns : CLOCK_NEVER;
}

static uint64_t socket_due_ns(struct actor *actor)
{
    const struct socket *socket = CONTAINER_OF(actor, struct socket, actor);
    return socket->is_reset ? CLOCK_NEVER : MIN(delivery_due_ns(socket), reading_due_ns(socket));
}

static size_t piece_of(size_t length)
{
    return length && world_one_in(scenario.split_odds) ? 1 + world_scale(length - 1) : length;
}

static void deliver(struct socket *socket)
{
    size_t length = piece_of(tape_length(&socket->sent));
    tape_append(&socket->arrived, tape_take(&socket->sent, length));
    socket->delivered_bytes += length;
    socket->is_shut_down = socket->must_shut_down && tape_length(&socket->sent) == 0 && world_one_in(2);
    announce(socket->number);
}

static void read_replies(struct socket *socket)
{
    if (socket->unread_bytes == scenario.socket_bytes)
        announce(socket->number);
    socket->unread_bytes -= piece_of(socket->unread_bytes);
    if (world_one_in(DEAFNESS_ODDS))
        socket->deaf_until_ns = world_now_ns() + world_scale(scenario.pause_ns_max);
}

static void socket_act(struct actor *actor)
{
    struct socket *socket = CONTAINER_OF(actor, struct socket, actor);
    if (delivery_due_ns(socket) <= world_now_ns())
        deliver(socket);
    if (reading_due_ns(socket) <= world_now_ns())
        read_replies(socket);
}

struct socket *sockets_connect(struct peer *peer)
{
    require(net.last_socket + 1 < SOCKETS_MAX);
    struct socket *socket = net.sockets[++net.last_socket] = world_allocate(sizeof *socket);
    *socket = (struct socket){
        .actor = {.due_ns = socket_due_ns, .act = socket_act}, .peer = peer, .number = net.last_socket};
    scheduler_add(&socket->actor);
    announce(LISTENING_SOCKET);
    return socket;
}

void sockets_shut_down(struct socket *socket)
{
    socket->must_shut_down = true;
}

void sockets_reset(struct socket *socket)
{
    socket->is_reset = true;
    if (world_one_in(2))
        tape_take_all(&socket->arrived);
    announce(socket->number);
}
