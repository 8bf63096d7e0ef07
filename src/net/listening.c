#include "net/listening.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

#include "base/bytes.h"
#include "net/sockets.h"

/* A port that the kernel has picked for the first address may be taken on another. */
enum { PORT_PICKS_MAX = 8 };

static void set_option(int socket, int level, int option, int value)
{
    setsockopt(socket, level, option, &value, sizeof value);
}

/* Accepted sockets inherit these. Keep-alives make an idle client's machine speak, so that silence means that
 * it has vanished. */
static void set_options(int socket, const struct settings *settings)
{
    int timeout_seconds = (int)(settings->vanished_client_timeout_ms / 1000);
    set_option(socket, SOL_SOCKET, SO_REUSEADDR, true);
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, true);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, true);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, MAX(timeout_seconds * 2 / 5, 1));
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, MAX(timeout_seconds / 15, 1));
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 20);
}

static bool has_ipv4(const struct bind_addresses *addresses)
{
    for (size_t i = 0; i < addresses->count; i++)
        if (!addresses->list[i].is_ipv6)
            return true;
    return false;
}

/* A socket, or a negated errno. */
static int open_socket(const struct settings *settings, const struct bind_address *address, unsigned port)
{
    char service[NI_MAXSERV];
    snprintf(service, sizeof service, "%u", port);
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};
    if (getaddrinfo(address->text, service, &hints, &found) != 0)
        return -EADDRNOTAVAIL;
    int opened = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (opened >= 0) {
        set_options(opened, settings);
        /* By itself, "::" takes IPv4 clients too. */
        if (address->is_ipv6 && has_ipv4(&settings->bind_addresses))
            set_option(opened, IPPROTO_IPV6, IPV6_V6ONLY, true);
    }
    bool is_open =
        opened >= 0 && bind(opened, found->ai_addr, found->ai_addrlen) == 0 && listen(opened, SOMAXCONN) == 0;
    int error = errno;
    freeaddrinfo(found);
    if (!is_open && opened >= 0)
        close(opened);
    return is_open ? opened : -error;
}

/* Many containers have no IPv6. */
static bool is_absent_loopback(const struct bind_address *address, int error)
{
    return address->is_ipv6 && address->is_loopback && (error == EADDRNOTAVAIL || error == EAFNOSUPPORT);
}

/* Returns 0 or an errno. */
static int open_all(struct listening *listening, const struct settings *settings, struct failure *failure)
{
    const struct bind_addresses *addresses = &settings->bind_addresses;
    *listening = (struct listening){.port = settings->port};
    for (size_t i = 0; i < addresses->count; i++) {
        const struct bind_address *address = &addresses->list[i];
        int socket = open_socket(settings, address, listening->port);
        if (socket < 0 && addresses->count > 1 && is_absent_loopback(address, -socket))
            continue;
        if (socket < 0) {
            failure_set(failure, "can't listen on %s%s%s:%u: %s; choose another Port or BindAddress",
                        address->is_ipv6 ? "[" : "", address->text, address->is_ipv6 ? "]" : "",
                        listening->port, strerror(-socket));
            listening_close(listening);
            return -socket;
        }
        if (listening->count == 0)
            listening->port = sockets_name_own_end(socket, &listening->first);
        listening->sockets[listening->count++] = socket;
    }
    return 0;
}

static bool open_unix_socket(struct listening *listening, const char *path, struct failure *failure)
{
    int socket = unix_listener_open(&listening->unix_listener, path, failure);
    if (socket >= 0)
        listening->sockets[listening->count++] = socket;
    else
        listening_close(listening);
    return socket >= 0;
}

bool listening_open(struct listening *listening, const struct settings *settings, struct failure *failure)
{
    int error = open_all(listening, settings, failure);
    for (int picks = 1; error == EADDRINUSE && settings->port == 0 && picks < PORT_PICKS_MAX; picks++)
        error = open_all(listening, settings, failure);
    return error == 0 &&
           (!settings->unix_socket || open_unix_socket(listening, settings->unix_socket, failure));
}

void listening_follow_settings(const struct listening *listening, const struct settings *settings)
{
    for (size_t i = 0; i < listening->count; i++)
        set_options(listening->sockets[i], settings);
}

void listening_close(struct listening *listening)
{
    unix_listener_remove_file(&listening->unix_listener);
    while (listening->count)
        close(listening->sockets[--listening->count]);
}
