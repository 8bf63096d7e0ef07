/* What the node and its clients have in common when they set OpenSSL up. Any thread. */
#pragma once

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { TLS_CIPHER_LIST_BYTES = 256 };

/* Writes those of the `wanted` names, which end with NULL, that the system's configuration allows. */
static inline const char *tls_list_allowed(const SSL_CTX *context, const char *const *wanted,
                                           char list[TLS_CIPHER_LIST_BYTES])
{
    STACK_OF(SSL_CIPHER) *allowed = SSL_CTX_get_ciphers(context);
    *list = '\0';
    for (; *wanted; wanted++)
        for (int i = 0; i < sk_SSL_CIPHER_num(allowed); i++)
            if (strcmp(SSL_CIPHER_get_name(sk_SSL_CIPHER_value(allowed, i)), *wanted) == 0)
                snprintf(list + strlen(list), TLS_CIPHER_LIST_BYTES - strlen(list), "%s%s", *list ? ":" : "",
                         *wanted);
    return list;
}

/* TLS 1.2 or later, with ciphers that keep old traffic secret if a key is stolen; the fastest is first. What
 * the system's configuration forbids stays forbidden. */
static inline bool tls_choose_protocols(SSL_CTX *context)
{
    static const char *const for_1_3[] = {"TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384",
                                          "TLS_CHACHA20_POLY1305_SHA256", NULL};
    static const char *const for_1_2[] = {"ECDHE-ECDSA-AES128-GCM-SHA256",
                                          "ECDHE-RSA-AES128-GCM-SHA256",
                                          "ECDHE-ECDSA-AES256-GCM-SHA384",
                                          "ECDHE-RSA-AES256-GCM-SHA384",
                                          "ECDHE-ECDSA-CHACHA20-POLY1305",
                                          "ECDHE-RSA-CHACHA20-POLY1305",
                                          NULL};
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    char list[TLS_CIPHER_LIST_BYTES];
    if (!SSL_CTX_set_ciphersuites(context, tls_list_allowed(context, for_1_3, list)))
        return false;
    int least = *tls_list_allowed(context, for_1_2, list) ? TLS1_2_VERSION : TLS1_3_VERSION;
    return (!*list || SSL_CTX_set_cipher_list(context, list)) &&
           (SSL_CTX_get_min_proto_version(context) >= least || SSL_CTX_set_min_proto_version(context, least));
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
