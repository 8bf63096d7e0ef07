/* The simulated network of a run with one node: sockets whose bytes arrive late and in pieces. */
#pragma once

#include "net/network.h"
#include "scheduler.h"
#include "tape.h"

enum { LISTENING_SOCKET = 0 };

/* The client's side. It sees bytes as soon as the node sends them, which is the earliest that a real one
 * could. Reading them, which makes room for more, comes later. */
struct peer {
    void (*on_bytes)(struct peer *peer, struct tape *received);
    void (*on_read)(struct peer *peer);   /* the node has read more */
    void (*on_closed)(struct peer *peer); /* by the node, or by its death */
};

struct socket {
    struct actor actor;
    struct peer *peer;
    int number;
    struct tape sent, arrived, received; /* the first two by the client */
    size_t unread_bytes;                 /* of the node's */
    size_t delivered_bytes, read_bytes;  /* of the client's, from the start */
    uint64_t silent_until_ns, deaf_until_ns;
    bool must_shut_down, is_shut_down, is_reset, is_closed;
};

/* For a new start of the node. */
struct network *sockets_begin(void);
/* The node has died. */
void sockets_close_all(void);

struct socket *sockets_connect(struct peer *peer);
/* The end of the client's bytes arrives after those that it has sent. */
void sockets_shut_down(struct socket *socket);
/* Whatever is on its way is lost. */
void sockets_reset(struct socket *socket);
