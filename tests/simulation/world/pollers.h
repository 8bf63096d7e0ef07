/* Simulated epoll, for either simulated network. A poller reports a socket once for each edge, and never
 * sleeps: the scheduler asks instead whether its thread would wake. */
#pragma once

#include <sys/queue.h>

#include "net/network.h"

enum { SOCKETS_MAX = 512 };

/* All those of one node. Start with only `readiness_of` set. */
struct pollers {
    /* As READY_ flags. It is also asked when a watch begins, so that it can fail for a closed socket. */
    unsigned (*readiness_of)(const struct pollers *pollers, int socket);
    LIST_HEAD(, simulated_poller) all;
};

struct poller *pollers_create(struct pollers *pollers);
/* An edge, for all that watch the socket. */
void pollers_announce(struct pollers *pollers, int socket);
void pollers_on_closed(struct pollers *pollers, int socket);

bool pollers_would_wake(const struct poller *poller);
