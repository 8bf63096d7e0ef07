#include "copy/transport.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>

/* After an interruption a server that answers is still served, so that it is left in good order. */
#define GRACE_NS NS_PER_SECOND
#define RECEIVE_BYTES (4 * (size_t)BATON_RECEIVE_BYTES_MIN)

static bool await(struct transport *transport, short events)
{
    const struct transport_options *options = transport->options;
    uint64_t start_ns = clock_monotonic_ns();
    uint64_t patience_ns = (uint64_t)(options->timeout_seconds * (double)NS_PER_SECOND);
    for (;;) {
        bool is_interrupted = options->interrupts->count > options->interrupts->tolerated;
        uint64_t waited_ns = clock_monotonic_ns() - start_ns;
        uint64_t limit_ns = is_interrupted ? MIN(patience_ns, GRACE_NS) : patience_ns;
        struct timespec rest = clock_timespec(limit_ns - MIN(waited_ns, limit_ns));
        struct pollfd watched[] = {{transport->link.descriptor, events, 0},
                                   {options->interrupts->descriptor, POLLIN, 0}};
        if (ppoll(watched, COUNT_OF(watched), &rest, NULL) == 0)
            return is_interrupted ? failure_set(&transport->cause, "interrupted while waiting for it")
                                  : failure_set(&transport->cause, "no answer within %g s (--timeout)",
                                                options->timeout_seconds);
        if (watched[0].revents)
            return true;
        interrupts_are_urgent(options->interrupts);
    }
}

int transport_open(struct transport *transport, const struct url *url,
                   const struct transport_options *options)
{
    *transport = (struct transport){0};
    baton_options wanted = {.size = sizeof wanted, .host = url->host, .port = url->port, .tls = url->is_tls};
    if (url->is_tls) {
        wanted.tls_ca_file = options->ca_file;
        wanted.tls_cert_file = options->certificate_file;
        wanted.tls_key_file = options->key_file;
    }
    char error[BATON_ERROR_BYTES];
    uint64_t deadline_ns =
        clock_monotonic_ns() + (uint64_t)(options->timeout_seconds * (double)NS_PER_SECOND);
    int status = baton_transport_open(&transport->link, &wanted, deadline_ns, error);
    if (status != BATON_OK) {
        failure_set(&transport->cause, "%s", error);
        return status;
    }
    transport->options = options;
    buffer_need(&transport->received, RECEIVE_BYTES);
    return BATON_OK;
}

void transport_close(struct transport *transport)
{
    if (transport->options)
        baton_transport_close(&transport->link);
    buffer_free(&transport->received);
    *transport = (struct transport){0};
}

/* For a send or receive that moved nothing. */
static void note_if_lost(struct transport *transport, ssize_t result)
{
    if (result < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    const char *fault = baton_transport_fault(&transport->link);
    transport->is_lost = true;
    failure_set(&transport->cause, "%s",
                fault        ? fault
                : result < 0 ? strerror(errno)
                             : "it closed the connection");
}

bool transport_write(struct transport *transport, struct bytes bytes)
{
    while (bytes.length > 0) {
        ssize_t count = baton_transport_send(&transport->link, bytes.data, bytes.length);
        if (count > 0) {
            bytes = bytes_of(bytes.data + count, bytes.length - (size_t)count);
            continue;
        }
        note_if_lost(transport, count);
        if (transport->is_lost || !await(transport, POLLOUT))
            return false;
    }
    return true;
}

bool transport_has_input(struct transport *transport)
{
    struct buffer *received = &transport->received;
    if (transport->taken_bytes == received->length && !transport->is_lost) {
        ssize_t count = baton_transport_receive(&transport->link, received->data, received->capacity);
        if (count <= 0)
            note_if_lost(transport, count);
        received->length = (size_t)MAX(count, 0);
        transport->taken_bytes = 0;
    }
    return transport->taken_bytes < received->length || transport->is_lost;
}

size_t transport_read(struct transport *transport, uint8_t *room, size_t size)
{
    while (!transport_has_input(transport))
        if (!await(transport, POLLIN))
            return 0;
    size_t count = MIN(size, transport->received.length - transport->taken_bytes);
    memcpy(room, transport->received.data + transport->taken_bytes, count);
    transport->taken_bytes += count;
    return count;
}
