/* The kernel's network: TCP and Unix sockets, and epoll. */
#pragma once

#include "net/network.h"

struct network sockets_network(void);
/* Returns the port. */
unsigned sockets_name_own_end(int socket, struct peer_name *name);
