/* TLS on a client's socket. One thread at a time. */
#pragma once

#include "client/transport.h"

#include <openssl/ssl.h>

/* Shakes hands on a plain transport. It takes over `ssl`, whatever it returns. False, with the reason in
 * `*fault`, leaves the transport to be closed. */
bool baton_tls_start(struct baton_transport *transport, SSL *ssl, const baton_options *options,
                     uint64_t deadline_ns, const char **fault);
