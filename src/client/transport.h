/* The bytes to and from a server: a socket, with TLS on it or without. One thread at a time. The tools use it
 * for RESP too.
 *
 * TLS is reached only through pointers, so a program that never calls baton_transport_open() links without
 * OpenSSL. */
#pragma once

#include <baton/baton.h>

#include <stdbool.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    BATON_ERROR_BYTES = 1024,
    /* With this much room, a receive leaves nothing behind that poll() can't see. */
    BATON_RECEIVE_BYTES_MIN = 32 << 10
};

struct baton_tls {
    ssize_t (*receive)(struct baton_tls *tls, void *bytes, size_t size);
    ssize_t (*send)(struct baton_tls *tls, const void *bytes, size_t size);
    void (*close)(struct baton_tls *tls);
    const char *fault; /* why TLS has failed, with errno EPROTO; else NULL */
};

struct baton_transport {
    int descriptor;        /* non-blocking */
    struct baton_tls *tls; /* or NULL */
};

/* Returns a status, and the reason in `error` unless that is BATON_OK. `options` name a host and a port. */
typedef int baton_transport_opener(struct baton_transport *transport, const baton_options *options,
                                   uint64_t deadline_ns, char error[BATON_ERROR_BYTES]);

baton_transport_opener baton_transport_open_plain;
/* With TLS, if the options ask for it. */
baton_transport_opener baton_transport_open;

/* Waits for poll()'s events. Returns 0 or an errno. */
int baton_transport_await(int descriptor, short events, uint64_t deadline_ns);

/* These two are recv() and send(), and never block. What a send did not take must be offered again. */

static inline ssize_t baton_transport_receive(const struct baton_transport *transport, void *bytes,
                                              size_t size)
{
    return transport->tls ? transport->tls->receive(transport->tls, bytes, size)
                          : recv(transport->descriptor, bytes, size, MSG_DONTWAIT);
}

static inline ssize_t baton_transport_send(const struct baton_transport *transport, const void *bytes,
                                           size_t size)
{
    return transport->tls ? transport->tls->send(transport->tls, bytes, size)
                          : send(transport->descriptor, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static inline const char *baton_transport_fault(const struct baton_transport *transport)
{
    return transport->tls ? transport->tls->fault : NULL;
}

static inline void baton_transport_close(const struct baton_transport *transport)
{
    if (transport->tls)
        transport->tls->close(transport->tls);
    close(transport->descriptor);
}
