/* A connection's bytes, over TCP or TLS. Each wait ends at a timeout, or soon after an urgent interruption.
 */
#pragma once

#include "copy/halt.h"
#include "copy/url.h"

#include <openssl/types.h>

/* What all connections share. */
struct transport_options {
    double timeout_seconds;
    const char *ca_file, *certificate_file, *key_file; /* or NULL */
    struct interrupts *interrupts;
    SSL_CTX *tls;
};

bool transport_prepare_tls(struct transport_options *options, struct failure *failure);
void transport_free_tls(struct transport_options *options);

struct transport {
    const struct transport_options *options; /* NULL while it is closed */
    int socket;
    SSL *tls;
    struct failure cause; /* of the last call that failed */
};

/* Close it after a failure too. */
bool transport_open(struct transport *transport, const struct url *url,
                    const struct transport_options *options);
void transport_close(struct transport *transport);

bool transport_write(struct transport *transport, struct bytes bytes);
/* Waits for at least one byte. 0 is a failure. */
size_t transport_read(struct transport *transport, uint8_t *room, size_t size);
/* Whether a read would find bytes or the connection's end. */
bool transport_has_input(struct transport *transport);
