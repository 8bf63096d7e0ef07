/* What the blocks need from the network. The node uses the kernel's (sockets.h); the simulation brings its
 * own. Each call stands for one system call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

#include "base/failure.h"
#include "config/node_address.h"

enum readiness { READY_TO_READ = 1, READY_TO_WRITE = 2, READY_HUNG_UP = 4 };

/* Embedded in whatever waits for a socket. Events are edges: one comes when the readiness changes. */
struct watcher {
    void (*on_ready)(struct watcher *watcher, unsigned readiness);
};

/* Belongs to one thread; only wake() may be called by others. */
struct poller {
    /* Both report a readiness that already holds. Closing a socket ends the watch. */
    bool (*watch)(struct poller *poller, int socket, struct watcher *watcher);
    void (*rearm)(struct poller *poller, int socket, struct watcher *watcher);
    /* Calls the watchers, and returns how many it called. The timeout may be 0 or CLOCK_NEVER. */
    unsigned (*poll)(struct poller *poller, uint64_t timeout_ns);
    void (*wake)(struct poller *poller);
    void (*destroy)(struct poller *poller);
    void (*forget)(struct poller *poller, int socket); /* for one that passes to another thread */
};

/* An address and port, such as "[::1]:7186". A Unix socket's is its path, with the port 0. */
struct peer_name {
    char text[112];
};

/* No call blocks. A failure returns the negated errno, -EAGAIN included. */
struct network {
    struct poller *(*create_poller)(struct network *network); /* NULL and errno on failure */
    int (*accept)(struct network *network, int listener);
    int (*incoming_cpu)(struct network *network, int socket); /* where the kernel handles its packets */
    ssize_t (*receive)(struct network *network, int socket, void *bytes, size_t size);
    ssize_t (*send)(struct network *network, int socket, const struct iovec *pieces, size_t count);
    void (*close)(struct network *network, int socket);
    /* Writes the other end's address and port; an empty text if it has gone. */
    void (*name_peer)(struct network *network, int socket, char *text, size_t size);
    /* Sends the end of the stream after what the kernel has taken. Later sends fail. */
    void (*shut_down)(struct network *network, int socket);
    /* Whether the other end's machine has been asked, and has not answered for that long. */
    bool (*has_vanished)(struct network *network, int socket, uint32_t silence_ms);
    /* Whether the other end came by a loopback address or a Unix socket. */
    bool (*is_local)(struct network *network, int socket);
    /* A socket that may still be connecting, or less than 0: -EAGAIN while a name is being looked up. */
    int (*connect)(struct network *network, const struct node_address *address, struct failure *failure);
};
