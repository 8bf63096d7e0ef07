#include "client/dial.h"

#include "base/bytes.h"
#include "base/tcp_silence.h"
#include "client/deadline.h"
#include "client/transport.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { RETRY_FULL_QUEUE_MS = 5 };

/* With these, a node whose machine has died is noticed after about a minute of silence. */
static const struct {
    int level, name, value;
} socket_options[] = {
    {IPPROTO_TCP, TCP_NODELAY, 1},    {SOL_SOCKET, SO_KEEPALIVE, 1}, {IPPROTO_TCP, TCP_KEEPIDLE, 30},
    {IPPROTO_TCP, TCP_KEEPINTVL, 10}, {IPPROTO_TCP, TCP_KEEPCNT, 3},
};

int baton_transport_await(int descriptor, short events, uint64_t deadline_ns)
{
    struct pollfd awaited = {.fd = descriptor, .events = events};
    int ready = 0;
    do
        ready = poll(&awaited, 1, deadline_left_ms(deadline_ns));
    while (ready < 0 && errno == EINTR);
    if (ready <= 0)
        return ready == 0 ? ETIMEDOUT : errno;
    return 0;
}

int baton_dial_await(int descriptor, short events, uint64_t deadline_ns, const baton_options *options)
{
    if (!options->should_stop || deadline_ns == DEADLINE_PAST)
        return baton_transport_await(descriptor, events, deadline_ns);
    for (;;) {
        uint64_t check_ns = deadline_after(BATON_STOP_CHECK_MS);
        int outcome = baton_transport_await(descriptor, events, MIN(deadline_ns, check_ns));
        if (outcome != ETIMEDOUT)
            return outcome;
        if (options->should_stop(options->should_stop_context))
            return ECANCELED;
        if (deadline_passed(deadline_ns))
            return ETIMEDOUT;
    }
}

/* Returns 0 or an errno. */
static int connect_before(int descriptor, const struct addrinfo *address, uint64_t deadline_ns,
                          const baton_options *options)
{
    if (connect(descriptor, address->ai_addr, address->ai_addrlen) == 0)
        return 0;
    if (errno != EINPROGRESS)
        return errno;

    int outcome = baton_dial_await(descriptor, POLLOUT, deadline_ns, options);
    if (outcome != 0)
        return outcome;
    socklen_t size = sizeof outcome;
    return getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &outcome, &size) == 0 ? outcome : errno;
}

/* A descriptor, or a negated errno. */
static int dial_address(const struct addrinfo *address, uint64_t deadline_ns, const baton_options *options)
{
    int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -errno;
    int cause = connect_before(descriptor, address, deadline_ns, options);
    if (cause != 0) {
        close(descriptor);
        return -cause;
    }
    for (size_t i = 0; i < COUNT_OF(socket_options) && address->ai_family != AF_UNIX; i++)
        setsockopt(descriptor, socket_options[i].level, socket_options[i].name, &socket_options[i].value,
                   sizeof(int));
    return descriptor;
}

/* These two return a descriptor; or -1, with the reason in `error`. */

static int dial_path(const baton_options *options, uint64_t deadline_ns, char *error, size_t error_size)
{
    const char *path = options->host;
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    const struct addrinfo address = {
        .ai_family = AF_UNIX, .ai_addr = (struct sockaddr *)&name, .ai_addrlen = sizeof name};
    int descriptor = -ENAMETOOLONG;
    if (strlen(path) < sizeof name.sun_path) {
        memcpy(name.sun_path, path, strlen(path) + 1);
        /* No event says that the listener's queue has room again. */
        while ((descriptor = dial_address(&address, deadline_ns, options)) == -EAGAIN &&
               !deadline_passed(deadline_ns))
            if (baton_dial_await(-1, 0, deadline_after(RETRY_FULL_QUEUE_MS), options) == ECANCELED)
                break;
    }
    if (descriptor >= 0)
        return descriptor;
    char cause[64];
    snprintf(error, error_size, "can't connect to %.200s: %s", path,
             strerror_r(-descriptor, cause, sizeof cause));
    return -1;
}

static int dial_host(const baton_options *options, uint64_t deadline_ns, char *error, size_t error_size)
{
    const char *host = options->host;
    int port = options->port;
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
    for (const struct addrinfo *address = addresses; address && descriptor < 0 && descriptor != -ECANCELED;
         address = address->ai_next)
        descriptor = dial_address(address, deadline_ns, options);
    freeaddrinfo(addresses);
    if (descriptor >= 0)
        return descriptor;

    char cause[64];
    snprintf(error, error_size, "can't connect to %.200s port %d: %s", host, port,
             strerror_r(-descriptor, cause, sizeof cause));
    return -1;
}

int baton_transport_open_plain(struct baton_transport *transport, const baton_options *options,
                               uint64_t deadline_ns, char error[BATON_ERROR_BYTES])
{
    *transport = (struct baton_transport){
        .descriptor = *options->host == '/' ? dial_path(options, deadline_ns, error, BATON_ERROR_BYTES)
                                            : dial_host(options, deadline_ns, error, BATON_ERROR_BYTES)};
    return transport->descriptor >= 0 ? BATON_OK : BATON_UNREACHABLE;
}

/* As long as the keep-alives take, so a program that changes TCP_KEEPIDLE changes both. */
bool baton_dial_has_vanished(int descriptor)
{
    int idle_seconds = 0;
    getsockopt(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, &(socklen_t){sizeof idle_seconds});
    return tcp_is_silent(descriptor, 2 * (uint32_t)idle_seconds * 1000);
}
