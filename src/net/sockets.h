/* The kernel's network: TCP sockets and epoll. */
#pragma once

#include <netdb.h>

#include "base/failure.h"
#include "net/network.h"

struct listening_socket {
    int socket;
    char address[NI_MAXHOST + NI_MAXSERV + 4]; /* as bound: "127.0.0.1:7186" */
    unsigned port;
};

struct network sockets_network(void);
bool sockets_listen(struct listening_socket *listener, const char *host, unsigned port,
                    struct failure *failure);
