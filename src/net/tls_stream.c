#include "net/tls_stream.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/tls_choices.h"

#define RECORD_BYTES ((size_t)SSL3_RT_MAX_PLAIN_LENGTH)
/* For one write to the socket. A client that reads nothing keeps this much encrypted. */
#define ENCRYPTED_BYTES_MAX (4 * RECORD_BYTES)
#define RECORD_OVERHEAD_BYTES ((size_t)32)

/* For one call. A key update is a few bytes, and takes as long as a full record. */
enum { READS_MAX = 4, KEY_UPDATES_MAX = 16 };

struct tls_stream {
    pthread_mutex_t mutex;
    struct network *network;
    int socket;
    SSL *ssl; /* NULL after a fault */
    bool is_established;

    struct buffer early; /* what was read before the stream was made */
    size_t early_at;
    bool has_read_end;

    struct buffer encrypted; /* what OpenSSL has written */
    size_t encrypted_sent;   /* the socket has taken this much of it */
    size_t plain_in_flight;  /* the plain bytes that went into it, which don't count as sent yet */

    /* What the present call has done. */
    struct call {
        unsigned reads, writes, key_updates;
        bool has_emptied_socket;
        const char *abuse;
    } call;
};

static size_t take_early(struct tls_stream *stream, char *bytes, size_t size)
{
    size_t length = MIN(size, stream->early.length - stream->early_at);
    memcpy(bytes, stream->early.data + stream->early_at, length);
    stream->early_at += length;
    if (stream->early_at == stream->early.length)
        buffer_free(&stream->early);
    return length;
}

static size_t read_socket(struct tls_stream *stream, char *bytes, size_t size)
{
    if (stream->call.has_emptied_socket || stream->has_read_end || stream->call.reads == READS_MAX)
        return 0;
    stream->call.reads++;
    ssize_t received = stream->network->receive(stream->network, stream->socket, bytes, size);
    stream->call.has_emptied_socket = received < (ssize_t)size;
    stream->has_read_end = received <= 0 && received != -EAGAIN;
    return (size_t)MAX(received, 0);
}

/* OpenSSL never learns of the socket's end. It would refuse to write after that, and a client that has closed
 * its half still gets its replies. */
static int on_read(BIO *bio, char *bytes, size_t size, size_t *length)
{
    struct tls_stream *stream = BIO_get_data(bio);
    *length = stream->early.length ? take_early(stream, bytes, size) : read_socket(stream, bytes, size);
    BIO_clear_retry_flags(bio);
    if (*length == 0)
        BIO_set_retry_read(bio);
    return *length > 0;
}

static int on_write(BIO *bio, const char *bytes, size_t size, size_t *length)
{
    struct tls_stream *stream = BIO_get_data(bio);
    buffer_append(&stream->encrypted, bytes_of(bytes, size));
    *length = stream->encrypted.failed ? 0 : size;
    return !stream->encrypted.failed;
}

static long on_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

/* OpenSSL would decline each renegotiation with an alert, and those could pile up without end. */
static void on_progress(const SSL *ssl, int where, int value)
{
    struct tls_stream *stream = BIO_get_data(SSL_get_rbio(ssl));
    if (where == SSL_CB_WRITE_ALERT && (value & UINT8_MAX) == SSL_AD_NO_RENEGOTIATION)
        stream->call.abuse = "it asked to renegotiate";
    if (where == SSL_CB_ACCEPT_EXIT && stream->is_established && ++stream->call.key_updates > KEY_UPDATES_MAX)
        stream->call.abuse = "it changes its keys too often";
}

static BIO_METHOD *socket_method;

static void create_socket_method(void)
{
    socket_method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "a client's socket");
    if (!socket_method)
        memory_give_up(sizeof socket_method);
    BIO_meth_set_read_ex(socket_method, on_read);
    BIO_meth_set_write_ex(socket_method, on_write);
    BIO_meth_set_ctrl(socket_method, on_control);
}

struct tls_stream *tls_stream_create(const struct tls_context *context, struct network *network, int socket,
                                     struct bytes first_bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_socket_method);
    struct tls_stream *stream = memory_try(sizeof *stream);
    if (!stream)
        return NULL;
    *stream = (struct tls_stream){.mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                                  .network = network,
                                  .socket = socket,
                                  .ssl = tls_context_create_ssl(context)};
    buffer_append(&stream->early, first_bytes);
    BIO *bio = stream->ssl && !stream->early.failed ? BIO_new(socket_method) : NULL;
    if (!bio) {
        tls_stream_destroy(stream);
        ERR_clear_error();
        return NULL;
    }
    BIO_set_data(bio, stream);
    BIO_set_init(bio, true);
    SSL_set_bio(stream->ssl, bio, bio);
    SSL_set_info_callback(stream->ssl, on_progress);
    SSL_set_accept_state(stream->ssl);
    return stream;
}

struct tls_stream *tls_stream_create_dialled(const struct tls_context *context, struct network *network,
                                             int socket)
{
    struct tls_stream *stream = tls_stream_create(context, network, socket, bytes_of(NULL, 0));
    if (stream) {
        SSL_set_verify(stream->ssl, SSL_VERIFY_NONE, NULL);
        SSL_set_connect_state(stream->ssl);
    }
    return stream;
}

bool tls_stream_bind(struct tls_stream *stream, uint8_t binding[TLS_BINDING_BYTES])
{
    static const char label[] = "EXPORTER-Channel-Binding";
    pthread_mutex_lock(&stream->mutex);
    bool is_bound = stream->ssl && SSL_export_keying_material(stream->ssl, binding, TLS_BINDING_BYTES, label,
                                                              strlen(label), NULL, 0, true) == 1;
    pthread_mutex_unlock(&stream->mutex);
    return is_bound;
}

void tls_stream_destroy(struct tls_stream *stream)
{
    if (!stream)
        return;
    SSL_free(stream->ssl);
    buffer_free(&stream->early);
    buffer_free(&stream->encrypted);
    pthread_mutex_destroy(&stream->mutex);
    free(stream);
}

/* 0 if the socket has all that is encrypted; else a negated errno. */
static int flush(struct tls_stream *stream)
{
    if (stream->encrypted_sent < stream->encrypted.length) {
        struct iovec rest = {stream->encrypted.data + stream->encrypted_sent,
                             stream->encrypted.length - stream->encrypted_sent};
        ssize_t sent = stream->network->send(stream->network, stream->socket, &rest, 1);
        stream->call.writes++;
        stream->encrypted_sent += (size_t)MAX(sent, 0);
        if (sent < (ssize_t)rest.iov_len)
            return sent < 0 ? (int)sent : -EAGAIN;
    }
    buffer_free(&stream->encrypted);
    stream->encrypted_sent = 0;
    return 0;
}

/* The connection may linger, and need not keep OpenSSL's buffers meanwhile. */
static void give_up(struct tls_stream *stream)
{
    SSL_free(stream->ssl);
    stream->ssl = NULL;
    stream->is_established = false;
    buffer_free(&stream->early);
    ERR_clear_error();
}

static void begin_reading(struct tls_stream *stream)
{
    pthread_mutex_lock(&stream->mutex);
    stream->call = (struct call){0};
}

/* `error` is what SSL_get_error() said of the last call. */
static struct tls_outcome end_reading(struct tls_stream *stream, size_t length, int error)
{
    struct tls_outcome outcome = {.length = length, .fault = stream->call.abuse};
    bool is_waiting = error == SSL_ERROR_WANT_READ;
    if (error != SSL_ERROR_NONE && error != SSL_ERROR_ZERO_RETURN && !is_waiting)
        outcome.fault = stream->ssl ? tls_take_reason_of(stream->ssl) : "there is no memory for its replies";
    if (outcome.fault)
        give_up(stream);
    bool has_ended = error == SSL_ERROR_ZERO_RETURN || (is_waiting && stream->has_read_end);
    outcome.is_at_end = has_ended && length == 0;
    outcome.has_more = has_ended ? length > 0 : !is_waiting || !stream->call.has_emptied_socket;
    outcome.is_established = stream->is_established;
    /* While replies wait for room, send comes back for them, and for all that stands behind them. */
    outcome.has_unsent = stream->encrypted.length && !stream->plain_in_flight && flush(stream) == -EAGAIN;
    outcome.syscalls = stream->call.reads + stream->call.writes;
    pthread_mutex_unlock(&stream->mutex);
    return outcome;
}

struct tls_outcome tls_stream_shake_hands(struct tls_stream *stream)
{
    begin_reading(stream);
    int error = SSL_get_error(stream->ssl, SSL_do_handshake(stream->ssl));
    stream->is_established = error == SSL_ERROR_NONE;
    if (stream->is_established || error == SSL_ERROR_WANT_READ)
        ERR_clear_error();
    return end_reading(stream, 0, error);
}

struct tls_outcome tls_stream_receive(struct tls_stream *stream, uint8_t *bytes, size_t size)
{
    begin_reading(stream);
    size_t length = 0;
    int error = stream->ssl ? SSL_ERROR_NONE : SSL_ERROR_SSL;
    while (error == SSL_ERROR_NONE && length < size && !stream->call.abuse) {
        size_t opened = 0;
        if (!SSL_read_ex(stream->ssl, bytes + length, size - length, &opened))
            error = SSL_get_error(stream->ssl, 0);
        else if (stream->call.has_emptied_socket && !SSL_has_pending(stream->ssl))
            error = SSL_ERROR_WANT_READ;
        length += opened;
    }
    return end_reading(stream, length, error);
}

bool tls_stream_flush(struct tls_stream *stream)
{
    pthread_mutex_lock(&stream->mutex);
    int result = flush(stream);
    pthread_mutex_unlock(&stream->mutex);
    return result != -EAGAIN;
}

/* A place among the pieces of a send. */
struct cursor {
    const struct iovec *piece;
    size_t offset;
};

/* With no `copy`, it only moves on. */
static void advance(struct cursor *cursor, size_t length, uint8_t *copy)
{
    while (length) {
        size_t step = MIN(length, cursor->piece->iov_len - cursor->offset);
        if (copy)
            copy = mempcpy(copy, (const uint8_t *)cursor->piece->iov_base + cursor->offset, step);
        length -= step;
        cursor->offset += step;
        if (cursor->offset == cursor->piece->iov_len)
            *cursor = (struct cursor){cursor->piece + 1, 0};
    }
}

/* A record costs as much as copying several kilobytes, so small pieces share one. */
static bool encrypt_record(struct tls_stream *stream, struct cursor *cursor, size_t length)
{
    uint8_t joined[RECORD_BYTES];
    bool is_whole = cursor->piece->iov_len - cursor->offset >= length;
    const uint8_t *plain = is_whole ? (const uint8_t *)cursor->piece->iov_base + cursor->offset : joined;
    advance(cursor, length, is_whole ? NULL : joined);
    return SSL_write(stream->ssl, plain, (int)length) == (int)length;
}

static bool encrypt_some(struct tls_stream *stream, struct cursor *cursor, size_t length)
{
    buffer_reserve(&stream->encrypted, length + howmany(length, RECORD_BYTES) * RECORD_OVERHEAD_BYTES);
    for (size_t done = 0; done < length; done += RECORD_BYTES) {
        if (!encrypt_record(stream, cursor, MIN(length - done, RECORD_BYTES))) {
            give_up(stream);
            return false;
        }
    }
    stream->plain_in_flight = length;
    return true;
}

static ssize_t encrypt_and_send(struct tls_stream *stream, struct cursor cursor, size_t offered)
{
    require(stream->plain_in_flight <= offered);
    advance(&cursor, stream->plain_in_flight, NULL);
    size_t sent = 0;
    while (sent < offered) {
        if (!stream->plain_in_flight &&
            !encrypt_some(stream, &cursor, MIN(offered - sent, ENCRYPTED_BYTES_MAX)))
            return -ENOMEM;
        int result = flush(stream);
        if (result < 0)
            return result == -EAGAIN && sent ? (ssize_t)sent : result;
        sent += stream->plain_in_flight;
        stream->plain_in_flight = 0;
    }
    return (ssize_t)sent;
}

ssize_t tls_stream_send(struct tls_stream *stream, const struct iovec *pieces, size_t count)
{
    size_t offered = 0;
    for (size_t i = 0; i < count; i++)
        offered += pieces[i].iov_len;
    pthread_mutex_lock(&stream->mutex);
    ssize_t sent = stream->is_established ? encrypt_and_send(stream, (struct cursor){pieces, 0},
                                                             MIN(offered, TLS_SEND_BYTES_MAX))
                                          : -EPIPE;
    pthread_mutex_unlock(&stream->mutex);
    return sent;
}

void tls_stream_say_goodbye(struct tls_stream *stream)
{
    pthread_mutex_lock(&stream->mutex);
    if (stream->is_established && SSL_shutdown(stream->ssl) < 0)
        ERR_clear_error();
    flush(stream);
    pthread_mutex_unlock(&stream->mutex);
}
