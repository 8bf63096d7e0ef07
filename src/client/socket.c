#include "client/socket.h"

#include "client/deadline.h"
#include "client/dial.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum { READ_BYTES_MIN = 2 * BATON_RECEIVE_BYTES_MIN, POLL_MS_MAX = 1000 };

struct baton_socket {
    struct baton_transport transport; /* the lock guards it. It is not replaced while it is polled */
    _Atomic int descriptor;           /* the transport's, for those who don't hold the lock */
    _Atomic uint32_t last_transaction;

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t poll_ended;
    /* A thread sleeps in poll(). Only it may read now: it would sleep through replies that another took. */
    bool is_polled;
    int wake_poller; /* an eventfd, once the socket is shared */
    size_t connections;
    struct baton_queue backlog; /* sent by a connection, and not yet taken by the kernel */
    struct baton_queue input;
    struct baton_router router;
    bool is_lost;
    char loss[BATON_LOSS_BYTES];
    uint64_t renewals;
};

static void destroy(struct baton_socket *socket)
{
    if (socket->wake_poller >= 0)
        close(socket->wake_poller);
    baton_router_free(&socket->router);
    baton_queue_free(&socket->backlog);
    baton_queue_free(&socket->input);
    pthread_cond_destroy(&socket->poll_ended);
    pthread_mutex_destroy(&socket->lock);
    free(socket);
}

struct baton_socket *baton_socket_create(struct baton_transport transport, baton_connection *first,
                                         struct baton_mailbox **mailbox)
{
    struct baton_socket *socket = malloc(sizeof *socket);
    if (!socket)
        return NULL;
    *socket = (struct baton_socket){.transport = transport,
                                    .descriptor = transport.descriptor,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .poll_ended = PTHREAD_COND_INITIALIZER,
                                    .wake_poller = -1,
                                    .connections = 1};
    baton_router_init(&socket->router);
    *mailbox = baton_router_open(&socket->router, first);
    if (*mailbox)
        return socket;
    destroy(socket);
    return NULL;
}

struct baton_mailbox *baton_socket_attach(struct baton_socket *socket, baton_connection *owner)
{
    pthread_mutex_lock(&socket->lock);
    if (socket->wake_poller < 0)
        socket->wake_poller = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    struct baton_mailbox *mailbox =
        socket->wake_poller >= 0 ? baton_router_open(&socket->router, owner) : NULL;
    if (mailbox) {
        socket->connections++;
        mailbox->is_cut_off = socket->is_lost;
    }
    pthread_mutex_unlock(&socket->lock);
    return mailbox;
}

void baton_socket_detach(struct baton_socket *socket, struct baton_mailbox *mailbox)
{
    pthread_mutex_lock(&socket->lock);
    baton_router_close(&socket->router, mailbox);
    bool was_last = --socket->connections == 0;
    pthread_mutex_unlock(&socket->lock);
    if (was_last) {
        baton_transport_close(&socket->transport);
        destroy(socket);
    }
}

bool baton_socket_deal_ids(struct baton_socket *socket, struct baton_mailbox *mailbox, uint32_t first_slot,
                           uint32_t *first_id)
{
    pthread_mutex_lock(&socket->lock);
    bool dealt = baton_router_deal_ids(&socket->router, mailbox, first_slot, first_id);
    pthread_mutex_unlock(&socket->lock);
    return dealt;
}

uint32_t baton_socket_number_transaction(struct baton_socket *socket)
{
    uint32_t number = 0;
    while (number == 0)
        number = atomic_fetch_add_explicit(&socket->last_transaction, 1, memory_order_relaxed) + 1;
    return number;
}

/* The shutdown wakes whoever polls the descriptor, and has the node roll back what is open. */
static void lose(struct baton_socket *socket, const char *reason)
{
    if (socket->is_lost)
        return;
    socket->is_lost = true;
    if (socket->router.farewell != BATON_OK)
        reason = baton_status_text(socket->router.farewell);
    snprintf(socket->loss, sizeof socket->loss, "%s: %s", baton_status_text(BATON_CONNECTION_LOST), reason);
    shutdown(socket->transport.descriptor, SHUT_RDWR);
    baton_queue_free(&socket->backlog);
    baton_router_cut_off(&socket->router);
}

static void lose_to_errno(struct baton_socket *socket, int cause)
{
    char text[64];
    const char *fault = baton_transport_fault(&socket->transport);
    lose(socket, fault ? fault : strerror_r(cause, text, sizeof text));
}

/* True if bytes came. The buffer grows with them, and never with a length that a header claims. */
static bool receive(struct baton_socket *socket)
{
    if (socket->is_lost)
        return false;
    struct baton_queue *input = &socket->input;
    uint8_t *room = baton_queue_reserve(input, READ_BYTES_MIN);
    ssize_t received =
        room ? baton_transport_receive(&socket->transport, room, input->capacity - input->end) : -1;
    if (received == 0)
        lose(socket, "the node closed it");
    else if (received < 0 && errno != EAGAIN)
        lose_to_errno(socket, errno);
    if (received <= 0)
        return false;

    input->end += (size_t)received;
    const char *fault = baton_router_route(&socket->router, input);
    if (fault)
        lose(socket, fault);
    return true;
}

static void transmit(struct baton_socket *socket, struct baton_queue *output)
{
    if (socket->is_lost || baton_queue_length(output) == 0)
        return;
    ssize_t sent =
        baton_transport_send(&socket->transport, baton_queue_front(output), baton_queue_length(output));
    if (sent >= 0) {
        baton_queue_drop(output, (size_t)sent);
    } else if (errno != EAGAIN) {
        int cause = errno;
        /* What the node said before it closed still counts. */
        while (receive(socket))
            continue;
        lose_to_errno(socket, cause);
    }
}

static void submit(struct baton_socket *socket, struct baton_queue *requests)
{
    transmit(socket, &socket->backlog);
    if (baton_queue_length(&socket->backlog) == 0) {
        transmit(socket, requests);
        if (baton_queue_length(requests) > 0 && socket->is_polled)
            eventfd_write(socket->wake_poller, 1);
    }
    if (!socket->is_lost && !baton_queue_move(&socket->backlog, requests, baton_queue_length(requests)))
        lose_to_errno(socket, ENOMEM);
}

bool baton_socket_send(struct baton_socket *socket, struct baton_mailbox *mailbox,
                       struct baton_queue *requests, size_t count)
{
    pthread_mutex_lock(&socket->lock);
    if (mailbox->is_cut_off) {
        baton_router_set_ready(&socket->router, mailbox, true);
    } else {
        mailbox->unanswered += count;
        submit(socket, requests);
    }
    baton_queue_clear(requests);
    bool is_alive = !mailbox->is_cut_off;
    pthread_mutex_unlock(&socket->lock);
    return is_alive;
}

static short events_of(const struct baton_socket *socket)
{
    return baton_queue_length(&socket->backlog) > 0 ? POLLIN | POLLOUT : POLLIN;
}

/* True if bytes came. */
static bool exchange(struct baton_socket *socket)
{
    transmit(socket, &socket->backlog);
    return !socket->is_polled && receive(socket);
}

static void notice_vanished_node(struct baton_socket *socket)
{
    if (baton_dial_has_vanished(socket->transport.descriptor))
        lose(socket, "the node's machine has stopped answering");
}

/* Lets go of the lock while it sleeps. */
static void poll_unlocked(struct baton_socket *socket, int timeout_ms)
{
    struct pollfd polled[] = {{.fd = socket->transport.descriptor, .events = events_of(socket)},
                              {.fd = socket->wake_poller, .events = POLLIN}};
    socket->is_polled = true;
    pthread_mutex_unlock(&socket->lock);
    int ready = poll(polled, COUNT_OF(polled), timeout_ms < 0 ? POLL_MS_MAX : MIN(timeout_ms, POLL_MS_MAX));
    int cause = ready < 0 ? errno : 0;
    pthread_mutex_lock(&socket->lock);
    socket->is_polled = false;

    eventfd_t ignored = 0;
    if (polled[1].revents)
        eventfd_read(socket->wake_poller, &ignored);
    if (cause != 0 && cause != EINTR)
        lose_to_errno(socket, cause);
    if (ready == 0)
        notice_vanished_node(socket);
    exchange(socket);
    pthread_cond_broadcast(&socket->poll_ended);
}

void baton_socket_wait(struct baton_socket *socket, const struct baton_mailbox *mailbox, uint64_t deadline_ns)
{
    pthread_mutex_lock(&socket->lock);
    int left_ms = -1;
    while (left_ms != 0 && !mailbox->is_cut_off && baton_queue_length(&mailbox->replies) == 0) {
        left_ms = deadline_left_ms(deadline_ns);
        struct timespec deadline = clock_timespec(deadline_ns);
        if (left_ms == 0)
            exchange(socket);
        else if (socket->is_polled)
            pthread_cond_clockwait(&socket->poll_ended, &socket->lock, CLOCK_MONOTONIC, &deadline);
        else
            poll_unlocked(socket, left_ms);
    }
    pthread_mutex_unlock(&socket->lock);
}

bool baton_socket_collect(struct baton_socket *socket, struct baton_mailbox *mailbox,
                          struct baton_queue *replies)
{
    pthread_mutex_lock(&socket->lock);
    baton_queue_swap(replies, &mailbox->replies);
    baton_router_set_ready(&socket->router, mailbox, false);
    bool is_alive = !mailbox->is_cut_off;
    pthread_mutex_unlock(&socket->lock);
    return is_alive;
}

void baton_socket_exchange(struct baton_socket *socket)
{
    pthread_mutex_lock(&socket->lock);
    if (!exchange(socket))
        notice_vanished_node(socket);
    pthread_mutex_unlock(&socket->lock);
}

baton_connection *baton_socket_next_ready(struct baton_socket *socket)
{
    pthread_mutex_lock(&socket->lock);
    struct baton_mailbox *mailbox = TAILQ_FIRST(&socket->router.ready);
    if (mailbox)
        baton_router_set_ready(&socket->router, mailbox, false);
    baton_connection *owner = mailbox ? mailbox->owner : NULL;
    pthread_mutex_unlock(&socket->lock);
    return owner;
}

void baton_socket_abandon(struct baton_socket *socket, const char *reason)
{
    pthread_mutex_lock(&socket->lock);
    lose(socket, reason);
    pthread_mutex_unlock(&socket->lock);
}

bool baton_socket_is_lost(struct baton_socket *socket)
{
    pthread_mutex_lock(&socket->lock);
    bool is_lost = socket->is_lost;
    pthread_mutex_unlock(&socket->lock);
    return is_lost;
}

void baton_socket_loss(struct baton_socket *socket, char reason[BATON_LOSS_BYTES])
{
    pthread_mutex_lock(&socket->lock);
    memcpy(reason, socket->loss, sizeof socket->loss);
    pthread_mutex_unlock(&socket->lock);
}

static bool is_closed_by_node(const struct baton_socket *socket)
{
    return poll(&(struct pollfd){.fd = socket->transport.descriptor, .events = POLLRDHUP}, 1, 0) > 0;
}

bool baton_socket_has_cut_off(struct baton_socket *socket, const struct baton_mailbox *mailbox)
{
    pthread_mutex_lock(&socket->lock);
    /* The replies that came before the end still count. A polling thread is awake by now, and reads them
     * itself. */
    while (!mailbox->is_cut_off && is_closed_by_node(socket)) {
        if (socket->is_polled)
            pthread_cond_wait(&socket->poll_ended, &socket->lock);
        else if (!receive(socket))
            lose(socket, "the node closed it");
    }
    bool is_cut_off = mailbox->is_cut_off;
    pthread_mutex_unlock(&socket->lock);
    return is_cut_off;
}

void baton_socket_renew(struct baton_socket *socket, struct baton_socket *fresh)
{
    pthread_mutex_lock(&socket->lock);
    while (socket->is_lost && socket->is_polled)
        pthread_cond_wait(&socket->poll_ended, &socket->lock);
    if (socket->is_lost) {
        struct baton_transport lost = socket->transport;
        socket->transport = fresh->transport;
        fresh->transport = lost;
        socket->descriptor = socket->transport.descriptor;
        baton_queue_swap(&socket->input, &fresh->input);
        socket->router.farewell = fresh->router.farewell;
        socket->is_lost = false;
        socket->renewals++;
    }
    pthread_mutex_unlock(&socket->lock);
}

bool baton_socket_rejoin(struct baton_socket *socket, struct baton_mailbox *mailbox, uint64_t *renewals)
{
    pthread_mutex_lock(&socket->lock);
    bool is_alive = !socket->is_lost;
    if (is_alive) {
        baton_queue_clear(&mailbox->replies);
        mailbox->is_cut_off = false;
        *renewals = socket->renewals;
    }
    pthread_mutex_unlock(&socket->lock);
    return is_alive;
}

int baton_socket_farewell(struct baton_socket *socket)
{
    pthread_mutex_lock(&socket->lock);
    int farewell = socket->router.farewell;
    pthread_mutex_unlock(&socket->lock);
    return farewell;
}

const char *baton_socket_tls_fault(struct baton_socket *socket)
{
    pthread_mutex_lock(&socket->lock);
    const char *fault = baton_transport_fault(&socket->transport);
    pthread_mutex_unlock(&socket->lock);
    return fault;
}

int baton_socket_descriptor(const struct baton_socket *socket)
{
    return socket->descriptor;
}

short baton_socket_events(struct baton_socket *socket)
{
    pthread_mutex_lock(&socket->lock);
    short events = events_of(socket);
    pthread_mutex_unlock(&socket->lock);
    return events;
}
