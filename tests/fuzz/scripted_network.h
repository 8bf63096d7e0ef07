/* A network of a few sockets in memory, for a node that runs on the calling thread. */
#pragma once

#include <errno.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "net/network.h"

enum { SOCKETS = 4, LISTENER = SOCKETS };

struct scripted_socket {
    struct watcher *watcher;
    struct buffer unread; /* by the node */
    size_t read_at;
    bool has_hung_up, is_full, is_closed;
};

/* One poller stands for all, since events are handed to the watchers directly. */
static struct scripted_socket sockets[SOCKETS + 1];
static int accepted_count;

static void announce(int socket)
{
    const struct scripted_socket *it = &sockets[socket];
    bool is_readable = it->read_at < it->unread.length || it->has_hung_up;
    if (it->watcher && !it->is_closed && (socket != LISTENER || accepted_count < SOCKETS))
        it->watcher->on_ready(it->watcher, (is_readable ? READY_TO_READ : 0) |
                                               (it->is_full ? 0 : READY_TO_WRITE) |
                                               (it->has_hung_up ? READY_HUNG_UP : 0));
}

static bool watch(struct poller *poller, int socket, struct watcher *watcher)
{
    (void)poller;
    sockets[socket].watcher = watcher;
    return true;
}

static void rearm(struct poller *poller, int socket, struct watcher *watcher)
{
    watch(poller, socket, watcher);
}

static unsigned poll_nothing(struct poller *poller, uint64_t timeout_ns)
{
    (void)poller, (void)timeout_ns;
    return 0;
}

static void do_nothing(struct poller *poller)
{
    (void)poller;
}

static struct poller *create_poller(struct network *network)
{
    (void)network;
    static struct poller poller = {
        .watch = watch, .rearm = rearm, .poll = poll_nothing, .wake = do_nothing, .destroy = do_nothing};
    return &poller;
}

static int accept_next(struct network *network, int listener)
{
    (void)network, (void)listener;
    return accepted_count < SOCKETS ? accepted_count++ : -EAGAIN;
}

static int no_cpu(struct network *network, int socket)
{
    (void)network, (void)socket;
    return -1;
}

static void name_no_peer(struct network *network, int socket, char *text, size_t size)
{
    (void)network, (void)socket, (void)size;
    *text = 0;
}

static ssize_t receive_unread(struct network *network, int socket, void *bytes, size_t size)
{
    (void)network;
    struct scripted_socket *it = &sockets[socket];
    require(!it->is_closed);
    size = MIN(size, it->unread.length - it->read_at);
    if (size == 0)
        return it->has_hung_up ? 0 : -EAGAIN;
    memcpy(bytes, it->unread.data + it->read_at, size);
    it->read_at += size;
    return (ssize_t)size;
}

/* Copying the bytes lets the sanitizer see that they are there. */
static ssize_t send_nowhere(struct network *network, int socket, const struct iovec *pieces, size_t count)
{
    (void)network;
    require(!sockets[socket].is_closed);
    if (sockets[socket].is_full)
        return -EAGAIN;
    struct buffer sent = {0};
    for (size_t i = 0; i < count; i++)
        buffer_append_needed(&sent, bytes_of(pieces[i].iov_base, pieces[i].iov_len));
    size_t length = sent.length;
    buffer_free(&sent);
    return (ssize_t)length;
}

static void close_once(struct network *network, int socket)
{
    (void)network;
    require(!sockets[socket].is_closed);
    sockets[socket].is_closed = true;
}

static void shut_down(struct network *network, int socket)
{
    (void)network;
    require(!sockets[socket].is_closed);
}

static bool never_vanishes(struct network *network, int socket, uint32_t silence_ms)
{
    (void)network, (void)socket, (void)silence_ms;
    return false;
}

static bool always_local(struct network *network, int socket)
{
    (void)network, (void)socket;
    return true;
}

static struct network *scripted_network_open(void)
{
    static struct network network = {create_poller,  accept_next,  no_cpu,       receive_unread,
                                     send_nowhere,   close_once,   name_no_peer, shut_down,
                                     never_vanishes, always_local, NULL};
    for (int i = 0; i <= SOCKETS; i++) {
        buffer_free(&sockets[i].unread);
        sockets[i] = (struct scripted_socket){0};
    }
    accepted_count = 0;
    return &network;
}
