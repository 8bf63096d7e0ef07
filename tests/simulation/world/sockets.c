#include "sockets.h"

#include <errno.h>
#include <sys/param.h>

#include "base/require.h"
#include "pollers.h"
#include "scenario.h"

enum { DEAFNESS_ODDS = 30, INCOMING_CPUS = 4 };

static struct {
    struct network network;
    struct pollers pollers;
    struct socket *sockets[SOCKETS_MAX];
    int last_socket, last_accepted;
} net;

static struct socket *open_socket(int number)
{
    require(number > LISTENING_SOCKET && number <= net.last_accepted && !net.sockets[number]->is_closed);
    return net.sockets[number];
}

static unsigned readiness_of(const struct pollers *pollers, int number)
{
    (void)pollers;
    if (number == LISTENING_SOCKET)
        return net.last_accepted < net.last_socket ? READY_TO_READ : 0;
    const struct socket *socket = open_socket(number);
    if (socket->is_reset)
        return READY_TO_READ | READY_TO_WRITE | READY_HUNG_UP;
    return (tape_length(&socket->arrived) ? READY_TO_READ : 0) |
           (socket->is_shut_down ? READY_TO_READ | READY_HUNG_UP : 0) |
           (socket->unread_bytes < scenario.socket_bytes ? READY_TO_WRITE : 0);
}

static struct poller *create_poller(struct network *network)
{
    (void)network;
    return pollers_create(&net.pollers);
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
    pollers_on_closed(&net.pollers, socket->number);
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
    net.pollers.readiness_of = readiness_of;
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
    pollers_announce(&net.pollers, socket->number);
}

static void read_replies(struct socket *socket)
{
    if (socket->unread_bytes == scenario.socket_bytes)
        pollers_announce(&net.pollers, socket->number);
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
    pollers_announce(&net.pollers, LISTENING_SOCKET);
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
    pollers_announce(&net.pollers, socket->number);
}
