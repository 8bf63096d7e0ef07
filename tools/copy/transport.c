#include "copy/transport.h"

#include "base/clock.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <unistd.h>

/* After an interruption a server that answers is still served, so that it is left in good order. */
#define GRACE_NS NS_PER_SECOND

static const char *tls_error(void)
{
    unsigned long error = ERR_get_error();
    const char *reason =
        ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
    return reason ? reason : "an unknown error";
}

bool transport_prepare_tls(struct transport_options *options, struct failure *failure)
{
    SSL_CTX *tls = options->tls = SSL_CTX_new(TLS_client_method());
    if (!tls)
        return failure_set(failure, "can't set up TLS: %s", tls_error());
    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_options(tls, SSL_OP_IGNORE_UNEXPECTED_EOF);
    if (!options->ca_file)
        SSL_CTX_set_default_verify_paths(tls);
    else if (!SSL_CTX_load_verify_file(tls, options->ca_file))
        return failure_set(failure, "--tls-ca %s: %s", options->ca_file, tls_error());
    if (!options->certificate_file)
        return !options->key_file || failure_set(failure, "--tls-key needs --tls-cert");
    if (!SSL_CTX_use_certificate_chain_file(tls, options->certificate_file))
        return failure_set(failure, "--tls-cert %s: %s", options->certificate_file, tls_error());
    const char *key_file = options->key_file ? options->key_file : options->certificate_file;
    return SSL_CTX_use_PrivateKey_file(tls, key_file, SSL_FILETYPE_PEM) ||
           failure_set(failure, "--tls-key: %s has no key for the certificate: %s", key_file, tls_error());
}

void transport_free_tls(struct transport_options *options)
{
    SSL_CTX_free(options->tls);
}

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
        struct pollfd watched[] = {{transport->socket, events, 0},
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

/* After a call that made no headway: waits until it is worth another try. */
static bool await_retry(struct transport *transport, ssize_t result, short events)
{
    int error = result == 0 ? 0 : errno;
    if (transport->tls) {
        int kind = SSL_get_error(transport->tls, (int)result);
        long verdict = SSL_get_verify_result(transport->tls);
        if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE)
            return await(transport, kind == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT);
        if (verdict != X509_V_OK)
            return failure_set(&transport->cause,
                               "its certificate is not trusted: %s. It must be for that host, and from an "
                               "authority of the system's or of --tls-ca",
                               X509_verify_cert_error_string(verdict));
        if (kind == SSL_ERROR_SSL)
            return failure_set(&transport->cause, "TLS: %s", tls_error());
    } else if (error == EAGAIN || error == EINTR) {
        return await(transport, events);
    }
    return failure_set(&transport->cause, "%s", error ? strerror(error) : "it closed the connection");
}

static bool connect_to(struct transport *transport, const struct addrinfo *address)
{
    if (transport->socket >= 0)
        close(transport->socket);
    transport->socket = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int error =
        transport->socket < 0 || connect(transport->socket, address->ai_addr, address->ai_addrlen) != 0
            ? errno
            : 0;
    if (error == EINPROGRESS) {
        if (!await(transport, POLLOUT))
            return false;
        getsockopt(transport->socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    }
    return !error || failure_set(&transport->cause, "%s", strerror(error));
}

static bool shake_hands(struct transport *transport, const char *host)
{
    SSL *tls = transport->tls = SSL_new(transport->options->tls);
    bool is_address = tls && X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host);
    if (!tls || !SSL_set_fd(tls, transport->socket) ||
        !(is_address || (SSL_set1_host(tls, host) && SSL_set_tlsext_host_name(tls, host))))
        return failure_set(&transport->cause, "TLS: %s", tls_error());
    SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    ERR_clear_error();
    for (int result; (result = SSL_connect(tls)) != 1;)
        if (!await_retry(transport, result, POLLIN))
            return false;
    return true;
}

bool transport_open(struct transport *transport, const struct url *url,
                    const struct transport_options *options)
{
    *transport = (struct transport){.options = options, .socket = -1};
    struct addrinfo *addresses;
    int error = getaddrinfo(url->host, url->port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (error)
        return failure_set(&transport->cause, "%s", gai_strerror(error));
    const struct addrinfo *address = addresses;
    while (address && !connect_to(transport, address))
        address = address->ai_next;
    bool is_connected = address;
    freeaddrinfo(addresses);
    if (!is_connected)
        return false;
    setsockopt(transport->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return !url->is_tls || shake_hands(transport, url->host);
}

void transport_close(struct transport *transport)
{
    SSL_free(transport->tls);
    if (transport->options && transport->socket >= 0)
        close(transport->socket);
    *transport = (struct transport){0};
    ERR_clear_error();
}

bool transport_write(struct transport *transport, struct bytes bytes)
{
    while (bytes.length > 0) {
        size_t size = MIN(bytes.length, MIB);
        ssize_t count = transport->tls ? SSL_write(transport->tls, bytes.data, (int)size)
                                       : write(transport->socket, bytes.data, size);
        if (count > 0)
            bytes = bytes_of(bytes.data + count, bytes.length - (size_t)count);
        else if (!await_retry(transport, count, POLLOUT))
            return false;
    }
    return true;
}

size_t transport_read(struct transport *transport, uint8_t *room, size_t size)
{
    for (;;) {
        ssize_t count = transport->tls ? SSL_read(transport->tls, room, (int)MIN(size, MIB))
                                       : read(transport->socket, room, size);
        if (count > 0)
            return (size_t)count;
        if (!await_retry(transport, count, POLLIN))
            return 0;
    }
}

bool transport_has_input(struct transport *transport)
{
    if (!transport->tls)
        return poll(&(struct pollfd){transport->socket, POLLIN, 0}, 1, 0) > 0;
    /* The socket may hold a record of TLS's own, with no data. */
    int result = SSL_peek(transport->tls, &(char){0}, 1);
    return result > 0 || SSL_get_error(transport->tls, result) != SSL_ERROR_WANT_READ;
}
