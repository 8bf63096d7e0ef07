#include "net/sockets.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/tcp_silence.h"
#include "net/epoll_poller.h"
#include "net/name_cache.h"

static ssize_t or_negated_errno(ssize_t result)
{
    return result < 0 ? -errno : result;
}

static struct poller *create_poller(struct network *network)
{
    (void)network;
    return epoll_poller_create();
}

static int accept_socket(struct network *network, int listener)
{
    (void)network;
    return (int)or_negated_errno(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

static int incoming_cpu(struct network *network, int socket)
{
    (void)network;
    int cpu = -1;
    getsockopt(socket, SOL_SOCKET, SO_INCOMING_CPU, &cpu, &(socklen_t){sizeof cpu});
    return cpu;
}

static ssize_t receive_bytes(struct network *network, int socket, void *bytes, size_t size)
{
    (void)network;
    return or_negated_errno(recv(socket, bytes, size, 0));
}

static ssize_t send_pieces(struct network *network, int socket, const struct iovec *pieces, size_t count)
{
    (void)network;
    if (count == 1)
        return or_negated_errno(send(socket, pieces->iov_base, pieces->iov_len, MSG_NOSIGNAL));
    struct msghdr message = {.msg_iov = (struct iovec *)pieces, .msg_iovlen = count};
    return or_negated_errno(sendmsg(socket, &message, MSG_NOSIGNAL));
}

static void close_socket(struct network *network, int socket)
{
    (void)network;
    close(socket);
}

/* Returns the port. */
static unsigned write_address(const struct sockaddr_storage *address, socklen_t length, char *text,
                              size_t size)
{
    char host[64] = "", port[8] = "";
    getnameinfo((const struct sockaddr *)address, length, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(text, size, address->ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    return (unsigned)strtoul(port, NULL, 10);
}

/* The client's end has no name, so the node's stands for it, as in Redis. */
static void write_own_path(int socket, char *text, size_t size)
{
    struct sockaddr_un own = {0};
    getsockname(socket, (struct sockaddr *)&own, &(socklen_t){sizeof own});
    snprintf(text, size, "%.*s:0", (int)sizeof own.sun_path, own.sun_path);
}

static void name_peer(struct network *network, int socket, char *text, size_t size)
{
    (void)network;
    struct sockaddr_storage peer = {0};
    socklen_t length = sizeof peer;
    *text = 0;
    if (getpeername(socket, (struct sockaddr *)&peer, &length) != 0)
        return;
    if (peer.ss_family == AF_UNIX)
        write_own_path(socket, text, size);
    else
        write_address(&peer, length, text, size);
}

static void shut_down(struct network *network, int socket)
{
    (void)network;
    shutdown(socket, SHUT_WR);
}

static bool has_vanished(struct network *network, int socket, uint32_t silence_ms)
{
    (void)network;
    return tcp_is_silent(socket, silence_ms);
}

static bool is_local(struct network *network, int socket)
{
    (void)network;
    struct sockaddr_storage peer = {0};
    getpeername(socket, (struct sockaddr *)&peer, &(socklen_t){sizeof peer});
    if (peer.ss_family == AF_INET)
        return ntohl(((struct sockaddr_in *)&peer)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (peer.ss_family != AF_INET6)
        return peer.ss_family == AF_UNIX;
    const struct in6_addr *address = &((struct sockaddr_in6 *)&peer)->sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(address) ||
           (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == IN_LOOPBACKNET);
}

static int connect_to(struct network *network, const struct node_address *address, struct failure *failure)
{
    (void)network;
    struct endpoint endpoint;
    int error = name_cache_find(address, &endpoint, failure);
    if (error)
        return error;
    int dialled = socket(endpoint.address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (dialled >= 0 && setsockopt(dialled, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
        (connect(dialled, (struct sockaddr *)&endpoint.address, endpoint.length) == 0 ||
         errno == EINPROGRESS))
        return dialled;
    failure_set(failure, "%s: %s", address->text, strerror(errno));
    if (dialled >= 0)
        close(dialled);
    return -1;
}

struct network sockets_network(void)
{
    return (struct network){create_poller, accept_socket, incoming_cpu, receive_bytes,
                            send_pieces,   close_socket,  name_peer,    shut_down,
                            has_vanished,  is_local,      connect_to};
}

unsigned sockets_name_own_end(int socket, struct peer_name *name)
{
    struct sockaddr_storage bound = {0};
    socklen_t length = sizeof bound;
    getsockname(socket, (struct sockaddr *)&bound, &length);
    return write_address(&bound, length, name->text, sizeof name->text);
}
