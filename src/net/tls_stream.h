/* TLS on one client's socket. recv and send may call it at the same time, from their threads.
 *
 * Reading can make OpenSSL write, and writing can change its keys, so each call holds the stream's mutex.
 * That covers the system call too, where the two would meet at the kernel's lock on the socket anyway. No
 * call blocks, and each has a bound on its bytes.
 *
 * All that OpenSSL writes joins one queue of encrypted bytes, which either side may pass to the socket. */
#pragma once

#include "net/network.h"
#include "net/tls_context.h"

/* The most that one tls_stream_send() takes. */
#define TLS_SEND_BYTES_MAX (256 * KIB)

struct tls_stream;

/* What came of a call that reads. */
struct tls_outcome {
    size_t length; /* of the plain bytes */
    unsigned syscalls;
    bool has_more;       /* call again, since no event will come for it */
    bool has_unsent;     /* call tls_stream_flush() when the socket has room */
    bool is_established; /* the handshake is over */
    bool is_at_end;      /* the client will send no more, and all that it sent was returned earlier */
    const char *fault;   /* NULL, or why the stream is of no more use. The client has been told */
};

/* `first_bytes` were read from the socket already. NULL if there is no memory. */
struct tls_stream *tls_stream_create(const struct tls_context *context, struct network *network, int socket,
                                     struct bytes first_bytes);
/* For a socket that this node has dialled. It shows its own certificate, and takes any: the caller must find
 * out who is there, with tls_stream_bind(). */
struct tls_stream *tls_stream_create_dialled(const struct tls_context *context, struct network *network,
                                             int socket);
/* Takes NULL too. The socket stays open. */
void tls_stream_destroy(struct tls_stream *stream);

/* Goes as far as the bytes that have come allow. That can take a millisecond or more. */
struct tls_outcome tls_stream_shake_hands(struct tls_stream *stream);
struct tls_outcome tls_stream_receive(struct tls_stream *stream, uint8_t *bytes, size_t size);
/* False if bytes still wait for room in the socket. */
bool tls_stream_flush(struct tls_stream *stream);

/* As the network's send(). Bytes count as sent only once the socket has all of their records, so the rest
 * must be offered again, unchanged. */
ssize_t tls_stream_send(struct tls_stream *stream, const struct iovec *pieces, size_t count);

enum { TLS_BINDING_BYTES = 32 };

/* For an established stream: its channel binding (RFC 9266), which are bytes that only its two ends know. */
bool tls_stream_bind(struct tls_stream *stream, uint8_t binding[TLS_BINDING_BYTES]);

/* Tells the client that nothing was cut off, if the socket has room for that. */
void tls_stream_say_goodbye(struct tls_stream *stream);
