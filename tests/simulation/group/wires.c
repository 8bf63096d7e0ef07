#include "wires.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/require.h"
#include "world/pollers.h"
#include "world/scheduler.h"

enum { LISTENER = 0, CLIENTS = MACHINES_MAX, FIRST_PORT = 7000, SPLIT_ODDS = 8 };

struct plug {
    TAILQ_ENTRY(plug) in_open;
    struct plug *other;
    unsigned machine;
    int number;          /* 0 until it is accepted */
    bool is_unannounced; /* its machine has yet to hear of it */
    bool is_in_backlog, is_closed;
    struct tape coming, arrived;
    bool is_end_coming, is_at_end;
    uint64_t due_ns;
};

struct interface {
    struct network network;
    unsigned machine;
    enum { MACHINE_IS_OFF, NODE_IS_DOWN, NODE_IS_UP } state;
    struct pollers pollers;
    struct plug *sockets[SOCKETS_MAX];
};

static struct {
    struct actor actor;
    size_t socket_bytes;
    uint64_t delay_ns_max;
    TAILQ_HEAD(, plug) open;
    uint64_t due_ns; /* of the next delivery; 0 if it must be worked out again */
    struct interface interfaces[MACHINES_MAX];
    uint64_t cut_until_ns[MACHINES_MAX + 1][MACHINES_MAX + 1];
} wires;

static struct interface *interface_of(struct network *network)
{
    return CONTAINER_OF(network, struct interface, network);
}

static void announce(const struct plug *plug)
{
    if (plug->machine != CLIENTS && !plug->is_closed)
        pollers_announce(&wires.interfaces[plug->machine].pollers, plug->number);
}

/* Every event says that all is ready, which the node must bear. */
static unsigned readiness_of(const struct pollers *pollers, int number)
{
    const struct interface *interface = CONTAINER_OF(pollers, struct interface, pollers);
    bool has_hung_up = number != LISTENER && interface->sockets[number]->is_at_end;
    return READY_TO_READ | READY_TO_WRITE | (has_hung_up ? READY_HUNG_UP : 0);
}

static struct poller *create_poller(struct network *network)
{
    return pollers_create(&interface_of(network)->pollers);
}

static void set_off(struct plug *to)
{
    wires.due_ns = 0;
    if (!tape_length(&to->coming))
        to->due_ns = world_now_ns() + world_scale(wires.delay_ns_max);
}

static void send_end(struct plug *plug)
{
    set_off(plug->other);
    plug->other->is_end_coming = true;
}

static void unplug(struct plug *plug)
{
    wires.due_ns = 0;
    plug->is_closed = true;
    TAILQ_REMOVE(&wires.open, plug, in_open);
}

void wires_close(struct plug *plug)
{
    unplug(plug);
    send_end(plug);
}

static int give_number(struct interface *interface, struct plug *plug)
{
    for (plug->number = LISTENER + 1; interface->sockets[plug->number];)
        require(++plug->number < SOCKETS_MAX);
    interface->sockets[plug->number] = plug;
    return plug->number;
}

static int accept_plug(struct network *network, int listener)
{
    (void)listener;
    struct plug *plug;
    TAILQ_FOREACH (plug, &wires.open, in_open) {
        if (plug->is_in_backlog && plug->machine == interface_of(network)->machine) {
            plug->is_in_backlog = false;
            return give_number(interface_of(network), plug);
        }
    }
    return -EAGAIN;
}

static struct plug *connect_plugs(unsigned from, unsigned to)
{
    struct plug *plugs = world_allocate(2 * sizeof *plugs);
    plugs[0] = (struct plug){.other = &plugs[1], .machine = from};
    plugs[1] = (struct plug){.other = &plugs[0], .machine = to, .is_unannounced = true};
    set_off(&plugs[1]);
    TAILQ_INSERT_TAIL(&wires.open, &plugs[0], in_open);
    TAILQ_INSERT_TAIL(&wires.open, &plugs[1], in_open);
    return plugs;
}

static int connect_to(struct network *network, const struct node_address *address, struct failure *failure)
{
    (void)failure;
    struct interface *interface = interface_of(network);
    return give_number(interface,
                       connect_plugs(interface->machine, wires_machine_at(node_address_split(address).port)));
}

static ssize_t receive_bytes(struct network *network, int number, void *bytes, size_t size)
{
    struct plug *plug = interface_of(network)->sockets[number];
    size_t length = MIN(size, tape_length(&plug->arrived));
    if (length == 0)
        return plug->is_at_end ? 0 : -EAGAIN;
    bytes_copy(bytes, tape_take(&plug->arrived, length));
    announce(plug->other);
    return (ssize_t)length;
}

void wires_send(struct plug *plug, struct bytes bytes)
{
    set_off(plug->other);
    tape_append(&plug->other->coming, bytes);
}

static ssize_t send_pieces(struct network *network, int number, const struct iovec *pieces, size_t count)
{
    struct plug *plug = interface_of(network)->sockets[number];
    if (plug->other->is_end_coming || (plug->is_at_end && plug->other->is_closed))
        return -EPIPE;
    size_t held = tape_length(&plug->other->coming) + tape_length(&plug->other->arrived), sent = 0;
    for (size_t i = 0; i < count; i++) {
        size_t length = MIN(pieces[i].iov_len, wires.socket_bytes - held - sent);
        wires_send(plug, bytes_of(pieces[i].iov_base, length));
        sent += length;
    }
    return sent ? (ssize_t)sent : -EAGAIN;
}

static void close_socket(struct network *network, int number)
{
    struct interface *interface = interface_of(network);
    pollers_on_closed(&interface->pollers, number);
    wires_close(interface->sockets[number]);
    interface->sockets[number] = NULL;
}

static void shut_down(struct network *network, int number)
{
    send_end(interface_of(network)->sockets[number]);
}

static int no_incoming_cpu(struct network *network, int number)
{
    (void)network, (void)number;
    return -1;
}

static void name_no_peer(struct network *network, int number, char *text, size_t size)
{
    (void)network, (void)number, (void)size;
    *text = 0;
}

static bool has_not_vanished(struct network *network, int number, uint32_t silence_ms)
{
    (void)network, (void)number, (void)silence_ms;
    return false;
}

static bool is_local(struct network *network, int number)
{
    (void)network, (void)number;
    return true;
}

struct network *wires_start(unsigned machine)
{
    struct interface *interface = &wires.interfaces[machine];
    *interface = (struct interface){.network = {create_poller, accept_plug, no_incoming_cpu, receive_bytes,
                                                send_pieces, close_socket, name_no_peer, shut_down,
                                                has_not_vanished, is_local, connect_to},
                                    .machine = machine,
                                    .state = NODE_IS_UP,
                                    .pollers.readiness_of = readiness_of};
    return &interface->network;
}

void wires_stop(unsigned machine, bool is_silent)
{
    wires.interfaces[machine] = (struct interface){.state = is_silent ? MACHINE_IS_OFF : NODE_IS_DOWN};
    for (struct plug *plug = TAILQ_FIRST(&wires.open), *next; plug; plug = next) {
        next = TAILQ_NEXT(plug, in_open);
        if (plug->machine == machine)
            (is_silent ? unplug : wires_close)(plug);
    }
}

void wires_cut(unsigned from, unsigned to, uint64_t ns)
{
    wires.due_ns = 0;
    wires.cut_until_ns[from][to] = world_now_ns() + ns;
}

static uint64_t delivery_due_ns(const struct plug *plug)
{
    bool has_news =
        plug->is_unannounced || tape_length(&plug->coming) || plug->is_end_coming != plug->is_at_end;
    return has_news ? MAX(plug->due_ns, wires.cut_until_ns[plug->other->machine][plug->machine])
                    : CLOCK_NEVER;
}

static uint64_t wires_due_ns(struct actor *actor)
{
    (void)actor;
    if (wires.due_ns)
        return wires.due_ns;
    uint64_t due_ns = CLOCK_NEVER;
    const struct plug *plug;
    TAILQ_FOREACH (plug, &wires.open, in_open)
        due_ns = MIN(due_ns, delivery_due_ns(plug));
    return wires.due_ns = due_ns;
}

static void deliver(struct plug *plug)
{
    wires.due_ns = 0;
    if (plug->is_unannounced && wires.interfaces[plug->machine].state != NODE_IS_UP) {
        /* A client that would wait for ever for a reply still gives up on its dial. */
        bool is_silent =
            wires.interfaces[plug->machine].state == MACHINE_IS_OFF && plug->other->machine != CLIENTS;
        (is_silent ? unplug : wires_close)(plug);
        return;
    }
    plug->is_in_backlog |= plug->is_unannounced;
    plug->is_unannounced = false;
    size_t length = tape_length(&plug->coming);
    tape_append(&plug->arrived,
                tape_take(&plug->coming, world_one_in(SPLIT_ODDS) ? world_scale(length) : length));
    plug->is_at_end = plug->is_end_coming && !tape_length(&plug->coming);
    announce(plug);
}

static void deliver_due(struct actor *actor)
{
    (void)actor;
    for (struct plug *plug = TAILQ_FIRST(&wires.open), *next; plug; plug = next) {
        next = TAILQ_NEXT(plug, in_open);
        if (delivery_due_ns(plug) <= world_now_ns())
            deliver(plug);
    }
}

void wires_begin(size_t socket_bytes, uint64_t delay_ns_max)
{
    wires.actor = (struct actor){.due_ns = wires_due_ns, .act = deliver_due};
    wires.socket_bytes = socket_bytes;
    wires.delay_ns_max = delay_ns_max;
    TAILQ_INIT(&wires.open);
    scheduler_add(&wires.actor);
}

struct node_address wires_address(unsigned machine)
{
    struct node_address address = {""};
    snprintf(address.text, sizeof address.text, "127.0.0.1:%u", FIRST_PORT + machine);
    return address;
}

unsigned wires_machine_at(unsigned port)
{
    return port - FIRST_PORT;
}

struct plug *wires_dial(unsigned machine)
{
    return connect_plugs(CLIENTS, machine);
}

void wires_receive(struct plug *plug, struct tape *into)
{
    world_fingerprint(tape_bytes(&plug->arrived));
    tape_append(into, tape_take_all(&plug->arrived));
    announce(plug->other);
}

bool wires_has_news(const struct plug *plug)
{
    return tape_length(&plug->arrived) || plug->is_at_end;
}

bool wires_has_ended(const struct plug *plug)
{
    return plug->is_at_end;
}
