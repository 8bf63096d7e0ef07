#include "net/sockets.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/epoll_poller.h"

static ssize_t or_negated_errno(ssize_t result)
{
    return result < 0 ? -errno : result;
}

static void enable(int socket, int level, int option)
{
    setsockopt(socket, level, option, &(int){1}, sizeof(int));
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
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getnameinfo((const struct sockaddr *)address, length, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(text, size, address->ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    return (unsigned)strtoul(port, NULL, 10);
}

static void name_peer(struct network *network, int socket, char *text, size_t size)
{
    (void)network;
    struct sockaddr_storage peer = {0};
    socklen_t length = sizeof peer;
    *text = 0;
    if (getpeername(socket, (struct sockaddr *)&peer, &length) == 0)
        write_address(&peer, length, text, size);
}

struct network sockets_network(void)
{
    return (struct network){create_poller, accept_socket, incoming_cpu, receive_bytes,
                            send_pieces,   close_socket,  name_peer};
}

/* Accepted sockets inherit these options. Keep-alives find the clients that vanish without a word. */
static int open_listener(const struct addrinfo *address)
{
    enum { KEEPALIVE_IDLE_SECONDS = 60, KEEPALIVE_INTERVAL_SECONDS = 10 };
    int listener = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0)
        return -errno;
    enable(listener, SOL_SOCKET, SO_REUSEADDR);
    enable(listener, SOL_SOCKET, SO_KEEPALIVE);
    enable(listener, IPPROTO_TCP, TCP_NODELAY);
    setsockopt(listener, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_IDLE_SECONDS}, sizeof(int));
    setsockopt(listener, IPPROTO_TCP, TCP_KEEPINTVL, &(int){KEEPALIVE_INTERVAL_SECONDS}, sizeof(int));
    if (bind(listener, address->ai_addr, address->ai_addrlen) == 0 && listen(listener, SOMAXCONN) == 0)
        return listener;
    int error = errno;
    close(listener);
    return -error;
}

static void describe(struct listening_socket *listener)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    getsockname(listener->socket, (struct sockaddr *)&bound, &size);
    listener->port = write_address(&bound, size, listener->address, sizeof listener->address);
}

bool sockets_listen(struct listening_socket *listener, const char *host, unsigned port,
                    struct failure *failure)
{
    char service[NI_MAXSERV];
    snprintf(service, sizeof service, "%u", port);
    struct addrinfo *addresses, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE | AI_NUMERICSERV};
    int error = getaddrinfo(host, service, &hints, &addresses);
    if (error)
        return failure_set(failure, "BindAddress %s: %s", host, gai_strerror(error));

    listener->socket = open_listener(addresses);
    freeaddrinfo(addresses);
    if (listener->socket < 0)
        return failure_set(failure, "can't listen on %s:%u: %s; choose another Port or BindAddress", host,
                           port, strerror(-listener->socket));
    describe(listener);
    return true;
}
