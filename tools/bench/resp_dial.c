#include "bench/resp_dial.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "common/resp_element.h"

#include <errno.h>
#include <poll.h>

struct greeting {
    const struct baton_transport *transport;
    uint64_t deadline_ns;
    struct failure cause;
};

const char *resp_dial_explain(const struct baton_transport *transport)
{
    const char *fault = baton_transport_fault(transport);
    return fault ? fault : strerror(errno);
}

/* After a call that has failed. */
static bool await_retry(struct greeting *greeting, short events)
{
    if (errno != EAGAIN)
        return failure_set(&greeting->cause, "%s", resp_dial_explain(greeting->transport));
    int error = baton_transport_await(greeting->transport->descriptor, events, greeting->deadline_ns);
    return !error ||
           failure_set(&greeting->cause, "%s", error == ETIMEDOUT ? "no answer in time" : strerror(error));
}

static bool send_all(struct greeting *greeting, struct bytes rest)
{
    while (rest.length) {
        ssize_t count = baton_transport_send(greeting->transport, rest.data, rest.length);
        if (count >= 0)
            rest = bytes_of(rest.data + count, rest.length - (size_t)count);
        else if (!await_retry(greeting, POLLOUT))
            return false;
    }
    return true;
}

static bool await_status(struct greeting *greeting)
{
    uint8_t reply[RESP_ELEMENT_LINE_BYTES_MAX + BATON_RECEIVE_BYTES_MIN];
    struct resp_element element = {0};
    enum resp_element_type type = RESP_ELEMENT_INCOMPLETE;
    for (size_t length = 0; type == RESP_ELEMENT_INCOMPLETE && length < RESP_ELEMENT_LINE_BYTES_MAX;) {
        ssize_t count = baton_transport_receive(greeting->transport, reply + length, sizeof reply - length);
        if (count == 0)
            return failure_set(&greeting->cause, "it closed the connection");
        if (count < 0 && !await_retry(greeting, POLLIN))
            return false;
        length += (size_t)MAX(count, 0);
        type = resp_element_parse(bytes_of(reply, length), &element);
    }
    if (type == RESP_ELEMENT_ERROR)
        return failure_set(&greeting->cause, "%.*s", (int)element.text.length,
                           (const char *)element.text.data);
    return type == RESP_ELEMENT_STATUS || failure_set(&greeting->cause, "it does not speak RESP");
}

/* Without a user or a password, a PING finds out whether one is needed. */
static bool greet(struct greeting *greeting, const baton_options *target)
{
    const char *user = target->user, *password = target->password ? target->password : "";
    struct buffer command = {0};
    if (user && *user)
        buffer_printf(&command, "*3\r\n$4\r\nAUTH\r\n$%zu\r\n%s\r\n$%zu\r\n%s\r\n", strlen(user), user,
                      strlen(password), password);
    else if (*password)
        buffer_printf(&command, "*2\r\n$4\r\nAUTH\r\n$%zu\r\n%s\r\n", strlen(password), password);
    else
        buffer_printf(&command, "*1\r\n$4\r\nPING\r\n");
    bool is_sent = command.failed ? failure_set(&greeting->cause, "%s", strerror(ENOMEM))
                                  : send_all(greeting, buffer_bytes(&command));
    buffer_free(&command);
    return is_sent && await_status(greeting);
}

bool resp_dial(struct baton_transport *transport, const baton_options *target, double timeout_seconds,
               struct failure *failure)
{
    struct greeting greeting = {.transport = transport,
                                .deadline_ns =
                                    clock_monotonic_ns() + (uint64_t)(timeout_seconds * NS_PER_SECOND)};
    if (*target->host != '/' && strchr(target->host, ','))
        return failure_set(failure, "a load in RESP goes to one server, so give --host just one");
    char error[BATON_ERROR_BYTES];
    if (baton_transport_open(transport, target, greeting.deadline_ns, error) != BATON_OK)
        return failure_set(failure, "%s", error);
    if (greet(&greeting, target))
        return true;
    baton_transport_close(transport);
    if (*target->host == '/')
        return failure_set(failure, "can't connect to %s: %s", target->host, greeting.cause.message);
    return failure_set(failure, "can't connect to %s:%d: %s", target->host, target->port,
                       greeting.cause.message);
}
