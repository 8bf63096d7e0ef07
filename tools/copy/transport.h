/* libbaton's connection, with waits. Each ends at a timeout, or soon after an urgent interruption. */
#pragma once

#include "client/transport.h"
#include "copy/halt.h"
#include "copy/url.h"

/* What all connections share. */
struct transport_options {
    double timeout_seconds;
    const char *ca_file, *certificate_file, *key_file; /* or NULL */
    struct interrupts *interrupts;
};

struct transport {
    const struct transport_options *options; /* NULL while it is closed */
    struct baton_transport link;
    struct buffer received;
    size_t taken_bytes; /* of those */
    bool is_lost;
    struct failure cause; /* of the last call that failed */
};

/* Returns an enum baton_status. Only its timeout ends this wait. */
int transport_open(struct transport *transport, const struct url *url,
                   const struct transport_options *options);
void transport_close(struct transport *transport);

bool transport_write(struct transport *transport, struct bytes bytes);
/* Waits for at least one byte. 0 is a failure. */
size_t transport_read(struct transport *transport, uint8_t *room, size_t size);
/* Whether a read would find bytes or the connection's end. */
bool transport_has_input(struct transport *transport);
