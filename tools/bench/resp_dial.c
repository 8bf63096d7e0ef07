#include "bench/resp_dial.h"

#include "base/buffer.h"
#include "bench/resp_element.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

static const char *cause_of(int error)
{
    return error == EAGAIN || error == EINPROGRESS ? "no answer in time" : strerror(error);
}

static int connect_to(const struct addrinfo *address, double timeout_seconds)
{
    int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -1;
    int64_t timeout_us = (int64_t)(timeout_seconds * 1e6);
    struct timeval timeout = {.tv_sec = timeout_us / 1000000, .tv_usec = timeout_us % 1000000};
    setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(descriptor, address->ai_addr, address->ai_addrlen) == 0)
        return descriptor;
    int error = errno;
    close(descriptor);
    errno = error;
    return -1;
}

static int connect_to_any(const struct load_target *target, double timeout_seconds, struct failure *cause)
{
    char port[8];
    snprintf(port, sizeof port, "%u", target->port);
    struct addrinfo *addresses = NULL;
    int error = getaddrinfo(target->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (error) {
        failure_set(cause, "%s", gai_strerror(error));
        return -1;
    }
    int descriptor = -1;
    for (const struct addrinfo *address = addresses; address && descriptor < 0; address = address->ai_next)
        descriptor = connect_to(address, timeout_seconds);
    if (descriptor < 0)
        failure_set(cause, "%s", cause_of(errno));
    freeaddrinfo(addresses);
    return descriptor;
}

static bool await_status(int descriptor, struct failure *cause)
{
    uint8_t reply[RESP_ELEMENT_LINE_BYTES_MAX];
    struct resp_element element = {0};
    enum resp_element_type type = RESP_ELEMENT_INCOMPLETE;
    for (size_t length = 0; type == RESP_ELEMENT_INCOMPLETE && length < sizeof reply;) {
        ssize_t count = recv(descriptor, reply + length, sizeof reply - length, 0);
        if (count <= 0)
            return failure_set(cause, "%s", count ? cause_of(errno) : "it closed the connection");
        length += (size_t)count;
        type = resp_element_parse(bytes_of(reply, length), &element);
    }
    if (type == RESP_ELEMENT_ERROR)
        return failure_set(cause, "%.*s", (int)element.text.length, (const char *)element.text.data);
    return type == RESP_ELEMENT_STATUS || failure_set(cause, "it does not speak RESP");
}

/* Without a password, a PING finds out whether one is needed. */
static bool greet(int descriptor, const char *password, struct failure *cause)
{
    struct buffer greeting = {0};
    if (password && *password)
        buffer_printf(&greeting, "*2\r\n$4\r\nAUTH\r\n$%zu\r\n%s\r\n", strlen(password), password);
    else
        buffer_printf(&greeting, "*1\r\n$4\r\nPING\r\n");
    bool sent = !greeting.failed &&
                send(descriptor, greeting.data, greeting.length, MSG_NOSIGNAL) == (ssize_t)greeting.length;
    if (!sent)
        failure_set(cause, "%s", cause_of(errno));
    buffer_free(&greeting);
    return sent && await_status(descriptor, cause);
}

int resp_dial(const struct load_target *target, double timeout_seconds, struct failure *failure)
{
    struct failure cause;
    int descriptor = connect_to_any(target, timeout_seconds, &cause);
    if (descriptor >= 0 && greet(descriptor, target->password, &cause))
        return descriptor;
    if (descriptor >= 0)
        close(descriptor);
    failure_set(failure, "can't connect to %s:%u: %s", target->host, target->port, cause.message);
    return -1;
}
