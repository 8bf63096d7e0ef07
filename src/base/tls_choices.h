/* What the node and its clients have in common when they set OpenSSL up. Any thread. */
#pragma once

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdbool.h>
#include <string.h>

/* TLS 1.2 or later, with ciphers that keep old traffic secret if a key is stolen. A stricter least version in
 * the system's configuration stays. */
static inline bool tls_choose_protocols(SSL_CTX *context)
{
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    return (SSL_CTX_get_min_proto_version(context) >= TLS1_2_VERSION ||
            SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION)) &&
           SSL_CTX_set_cipher_list(context, "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20") &&
           SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:"
                                             "TLS_CHACHA20_POLY1305_SHA256");
}

/* Without this callback, OpenSSL would ask the terminal. `was_asked` is NULL, or a bool to set. */
static inline int tls_refuse_passphrase(char *passphrase, int size, int is_for_writing, void *was_asked)
{
    (void)passphrase, (void)size, (void)is_for_writing;
    if (was_asked)
        *(bool *)was_asked = true;
    return -1;
}

/* The first cause of this thread's last failure, in words that last. OpenSSL then forgets it, since it would
 * take it for a failure of the next call. */
static inline const char *tls_take_reason(void)
{
    unsigned long error = ERR_peek_error();
    const char *reason =
        ERR_SYSTEM_ERROR(error) ? strerrordesc_np(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
    ERR_clear_error();
    return reason ? reason : "OpenSSL names no cause";
}

/* For a connection: what was wrong with the other end's certificate says more than that it failed. */
static inline const char *tls_take_reason_of(const SSL *ssl)
{
    const char *reason = tls_take_reason();
    long verdict = SSL_get_verify_result(ssl);
    return verdict == X509_V_OK ? reason : X509_verify_cert_error_string(verdict);
}
