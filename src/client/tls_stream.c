#include "client/tls_stream.h"

#include "base/bytes.h"
#include "base/tls_choices.h"
#include "client/dial.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

enum { READ_AHEAD_BYTES = 64 << 10 };

struct stream {
    struct baton_tls tls;
    SSL *ssl;
    BIO_METHOD *method; /* OpenSSL's own would raise SIGPIPE */
    int descriptor;
    size_t may_read; /* from the socket, in this call */
    int first_byte;  /* that came; -1 until then */
    int read_errno, write_errno;
    bool is_at_end;
};

static struct stream *stream_of(struct baton_tls *tls)
{
    return CONTAINER_OF(tls, struct stream, tls);
}

/* OpenSSL never learns of the socket's end or failure, which are thus told as on a plain socket. A stream
 * that was cut short can't pass for whole, since each reply says how long it is. */
static int on_read(BIO *bio, char *bytes, size_t size, size_t *length)
{
    struct stream *stream = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    *length = 0;
    if (stream->may_read) {
        size_t wanted = MIN(size, stream->may_read);
        ssize_t received = recv(stream->descriptor, bytes, wanted, MSG_DONTWAIT);
        stream->is_at_end |= received == 0;
        if (received < 0 && errno != EAGAIN)
            stream->read_errno = errno;
        *length = (size_t)MAX(received, 0);
        stream->may_read = *length == wanted ? stream->may_read - wanted : 0;
    }
    if (*length == 0)
        BIO_set_retry_read(bio);
    else if (stream->first_byte < 0)
        stream->first_byte = (uint8_t)*bytes;
    return *length > 0;
}

static int on_write(BIO *bio, const char *bytes, size_t size, size_t *length)
{
    struct stream *stream = BIO_get_data(bio);
    ssize_t sent = send(stream->descriptor, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
    stream->write_errno = sent < 0 ? errno : 0;
    *length = (size_t)MAX(sent, 0);
    BIO_clear_retry_flags(bio);
    if (sent < 0)
        BIO_set_retry_write(bio);
    return sent >= 0;
}

static long on_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static ssize_t fail_with(int cause)
{
    errno = cause;
    return -1;
}

static void note_outcome(struct stream *stream, int result)
{
    int error = SSL_get_error(stream->ssl, result);
    if (error == SSL_ERROR_ZERO_RETURN)
        stream->is_at_end = true;
    else if (error != SSL_ERROR_NONE && error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE)
        stream->tls.fault = tls_take_reason_of(stream->ssl);
}

static bool has_stopped_reading(const struct stream *stream)
{
    return stream->tls.fault || stream->read_errno || stream->is_at_end;
}

/* It reads only so much that all of it fits, with the record of which OpenSSL may hold a part. */
static ssize_t receive_plain(struct baton_tls *tls, void *bytes, size_t size)
{
    struct stream *stream = stream_of(tls);
    size_t length = 0;
    if (!has_stopped_reading(stream)) {
        stream->may_read = size - SSL3_RT_MAX_PLAIN_LENGTH;
        ERR_clear_error();
        for (size_t opened = 0; SSL_read_ex(stream->ssl, (uint8_t *)bytes + length, size - length, &opened);)
            length += opened;
        note_outcome(stream, 0);
        /* So that poll() brings the caller back for the news. */
        if (has_stopped_reading(stream))
            shutdown(stream->descriptor, SHUT_RD);
    }
    if (length > 0)
        return (ssize_t)length;
    if (tls->fault || stream->read_errno)
        return fail_with(tls->fault ? EPROTO : stream->read_errno);
    return stream->is_at_end ? 0 : fail_with(EAGAIN);
}

static ssize_t send_plain(struct baton_tls *tls, const void *bytes, size_t size)
{
    struct stream *stream = stream_of(tls);
    size_t length = 0;
    stream->may_read = 0;
    stream->write_errno = 0;
    ERR_clear_error();
    for (size_t sealed = 0; length < size && !tls->fault; length += sealed) {
        if (!SSL_write_ex(stream->ssl, (const uint8_t *)bytes + length, size - length, &sealed)) {
            note_outcome(stream, 0);
            break;
        }
    }
    if (length > 0)
        return (ssize_t)length;
    if (tls->fault || stream->write_errno)
        return fail_with(tls->fault ? EPROTO : stream->write_errno);
    return fail_with(stream->is_at_end ? EPIPE : EAGAIN);
}

static void close_stream(struct baton_tls *tls)
{
    struct stream *stream = stream_of(tls);
    stream->may_read = 0;
    if (!tls->fault && SSL_is_init_finished(stream->ssl))
        SSL_shutdown(stream->ssl);
    SSL_free(stream->ssl);
    BIO_meth_free(stream->method);
    ERR_clear_error();
    free(stream);
}

static bool attach(struct stream *stream)
{
    stream->method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "libbaton's socket");
    if (!stream->method)
        return false;
    BIO_meth_set_read_ex(stream->method, on_read);
    BIO_meth_set_write_ex(stream->method, on_write);
    BIO_meth_set_ctrl(stream->method, on_control);
    BIO *bio = BIO_new(stream->method);
    if (!bio)
        return false;
    BIO_set_data(bio, stream);
    BIO_set_init(bio, true);
    SSL_set_bio(stream->ssl, bio, bio);
    SSL_set_mode(stream->ssl, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_set_default_read_buffer_len(stream->ssl, READ_AHEAD_BYTES);
    return true;
}

/* NULL, or why the handshake can't go on. */
static const char *await_turn(const struct stream *stream, const baton_options *options, uint64_t deadline_ns)
{
    if (stream->first_byte >= 0 && stream->first_byte != SSL3_RT_HANDSHAKE &&
        stream->first_byte != SSL3_RT_ALERT)
        return "the server answered without TLS";
    if (stream->tls.fault)
        return stream->tls.fault;
    if (stream->is_at_end)
        return "the server closed the connection";
    int cause = stream->read_errno ? stream->read_errno : stream->write_errno;
    if (cause == 0 || cause == EAGAIN)
        cause = baton_dial_await(stream->descriptor, SSL_want_write(stream->ssl) ? POLLOUT : POLLIN,
                                 deadline_ns, options);
    if (cause == ETIMEDOUT)
        return "no answer in time";
    return cause ? strerrordesc_np(cause) : NULL;
}

static const char *shake_hands(struct stream *stream, const baton_options *options, uint64_t deadline_ns)
{
    for (;;) {
        stream->may_read = SIZE_MAX;
        ERR_clear_error();
        int result = SSL_connect(stream->ssl);
        if (result == 1)
            break;
        note_outcome(stream, result);
        const char *fault = await_turn(stream, options, deadline_ns);
        if (fault)
            return fault;
    }
    /* Earlier, it could have taken records from the socket that nobody would come back for. */
    SSL_set_read_ahead(stream->ssl, true);
    return NULL;
}

bool baton_tls_start(struct baton_transport *transport, SSL *ssl, const baton_options *options,
                     uint64_t deadline_ns, const char **fault)
{
    *fault = baton_status_text(BATON_CLIENT_OUT_OF_MEMORY);
    struct stream *stream = malloc(sizeof *stream);
    if (!stream) {
        SSL_free(ssl);
        return false;
    }
    *stream = (struct stream){.tls = {.receive = receive_plain, .send = send_plain, .close = close_stream},
                              .ssl = ssl,
                              .descriptor = transport->descriptor,
                              .first_byte = -1};
    transport->tls = &stream->tls;
    if (attach(stream))
        *fault = shake_hands(stream, options, deadline_ns);
    return !*fault;
}
