#include "client/dial.h"

#include "base/bytes.h"
#include "base/tcp_silence.h"
#include "client/deadline.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

/* With these, a node whose machine has died is noticed after about a minute of silence. */
static const struct {
    int level, name, value;
} socket_options[] = {
    {IPPROTO_TCP, TCP_NODELAY, 1},    {SOL_SOCKET, SO_KEEPALIVE, 1}, {IPPROTO_TCP, TCP_KEEPIDLE, 30},
    {IPPROTO_TCP, TCP_KEEPINTVL, 10}, {IPPROTO_TCP, TCP_KEEPCNT, 3},
};

/* Returns 0 or an errno. */
static int connect_before(int descriptor, const struct addrinfo *address, uint64_t deadline_ns)
{
    if (connect(descriptor, address->ai_addr, address->ai_addrlen) == 0)
        return 0;
    if (errno != EINPROGRESS)
        return errno;

    struct pollfd writable = {.fd = descriptor, .events = POLLOUT};
    int ready = 0;
    do
        ready = poll(&writable, 1, deadline_left_ms(deadline_ns));
    while (ready < 0 && errno == EINTR);
    if (ready <= 0)
        return ready == 0 ? ETIMEDOUT : errno;

    int outcome = 0;
    socklen_t size = sizeof outcome;
    return getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &outcome, &size) == 0 ? outcome : errno;
}

/* A descriptor, or a negated errno. */
static int dial_address(const struct addrinfo *address, uint64_t deadline_ns)
{
    int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -errno;
    int cause = connect_before(descriptor, address, deadline_ns);
    if (cause != 0) {
        close(descriptor);
        return -cause;
    }
    for (size_t i = 0; i < COUNT_OF(socket_options); i++)
        setsockopt(descriptor, socket_options[i].level, socket_options[i].name, &socket_options[i].value,
                   sizeof(int));
    return descriptor;
}

int baton_dial(const char *host, int port, uint64_t deadline_ns, char *error, size_t error_size)
{
    char service[12];
    snprintf(service, sizeof service, "%d", port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *addresses = NULL;
    int lookup = getaddrinfo(host, service, &hints, &addresses);
    if (lookup != 0) {
        snprintf(error, error_size, "can't find the host \"%.200s\": %s", host, gai_strerror(lookup));
        return -1;
    }

    int descriptor = -EADDRNOTAVAIL;
    for (const struct addrinfo *address = addresses; address && descriptor < 0; address = address->ai_next)
        descriptor = dial_address(address, deadline_ns);
    freeaddrinfo(addresses);
    if (descriptor >= 0)
        return descriptor;

    char cause[64];
    snprintf(error, error_size, "can't connect to %.200s port %d: %s", host, port,
             strerror_r(-descriptor, cause, sizeof cause));
    return -1;
}

/* As long as the keep-alives take, so a program that changes TCP_KEEPIDLE changes both. */
bool baton_dial_has_vanished(int descriptor)
{
    int idle_seconds = 0;
    getsockopt(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, &(socklen_t){sizeof idle_seconds});
    return tcp_is_silent(descriptor, 2 * (uint32_t)idle_seconds * 1000);
}
