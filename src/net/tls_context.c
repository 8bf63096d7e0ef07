#include "net/tls_context.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/tls_choices.h"
#include "config/text_file.h"

/* A system's whole list of authorities fits. */
#define FILE_BYTES_MAX (2 * MIB)
#define CLIENT_CHAIN_BYTES_MAX (32 * KIB)

/* Their names help a client to pick its certificate, but go out with every handshake. */
enum { NAMED_AUTHORITIES_MAX = 32 };

struct tls_context {
    SSL_CTX *ssl;
};

typedef STACK_OF(X509) certificate_list;

/* NULL on failure. */
static BIO *read_file(const char *path, struct failure *failure)
{
    char *text = text_file_read(path, FILE_BYTES_MAX, failure);
    if (!text)
        return NULL;
    size_t length = strlen(text);
    BIO *file = BIO_new(BIO_s_secmem());
    if (!file || BIO_write(file, text, (int)length) != (int)length)
        memory_give_up(length);
    explicit_bzero(text, length);
    free(text);
    return file;
}

/* At least one, or NULL. */
static certificate_list *read_certificates(const char *path, struct failure *failure)
{
    BIO *file = read_file(path, failure);
    if (!file)
        return NULL;
    certificate_list *list = sk_X509_new_null();
    for (X509 *next; (next = PEM_read_bio_X509_AUX(file, NULL, tls_refuse_passphrase, NULL));)
        if (!sk_X509_push(list, next))
            memory_give_up(sizeof next);
    BIO_free(file);

    bool is_read_whole = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    const char *reason = tls_take_reason();
    if (is_read_whole && sk_X509_num(list) > 0)
        return list;
    if (is_read_whole)
        failure_set(failure, "%s has no certificate in it; one starts with -----BEGIN CERTIFICATE-----",
                    path);
    else
        failure_set(failure, "a certificate in %s is damaged: %s", path, reason);
    sk_X509_pop_free(list, X509_free);
    return NULL;
}

/* It is no error, since a node that can't start would be worse, and the clock may be wrong. */
static void note_dates(const X509 *certificate, const char *path, struct notices *notices)
{
    bool has_expired = X509_cmp_current_time(X509_get0_notAfter(certificate)) < 0;
    if (has_expired || X509_cmp_current_time(X509_get0_notBefore(certificate)) > 0)
        notices_add(notices, "TlsCertFile: the certificate in %s %s, so clients will refuse it", path,
                    has_expired ? "has expired" : "is not valid yet");
}

static bool use_chain(SSL_CTX *ssl, const char *path, struct notices *notices, struct failure *failure)
{
    certificate_list *chain = read_certificates(path, failure);
    if (!chain)
        return false;
    X509 *own = sk_X509_shift(chain);
    note_dates(own, path, notices);
    bool is_used = SSL_CTX_use_certificate(ssl, own) && SSL_CTX_set1_chain(ssl, chain);
    X509_free(own);
    sk_X509_pop_free(chain, X509_free);
    return is_used || failure_set(failure, "can't use the certificate in %s: %s", path, tls_take_reason());
}

static bool use_key(SSL_CTX *ssl, const char *path, struct failure *failure)
{
    BIO *file = read_file(path, failure);
    if (!file)
        return false;
    bool is_encrypted = false;
    EVP_PKEY *key = PEM_read_bio_PrivateKey(file, NULL, tls_refuse_passphrase, &is_encrypted);
    BIO_free(file);
    bool is_used =
        key && X509_check_private_key(SSL_CTX_get0_certificate(ssl), key) && SSL_CTX_use_PrivateKey(ssl, key);
    if (is_encrypted)
        failure_set(failure, "the key in %s is encrypted; write it without a passphrase, with `openssl pkey`",
                    path);
    else if (!key)
        failure_set(failure, "%s has no private key in PEM form in it", path);
    else if (!is_used)
        failure_set(failure, "the key in %s does not belong to the first certificate in TlsCertFile", path);
    EVP_PKEY_free(key);
    ERR_clear_error();
    return is_used;
}

static bool trust(SSL_CTX *ssl, const char *path, struct failure *failure)
{
    certificate_list *authorities = read_certificates(path, failure);
    if (!authorities)
        return false;
    int count = sk_X509_num(authorities);
    bool is_trusted = true;
    for (int i = 0; i < count && is_trusted; i++) {
        X509 *authority = sk_X509_value(authorities, i);
        is_trusted = X509_STORE_add_cert(SSL_CTX_get_cert_store(ssl), authority) &&
                     (count > NAMED_AUTHORITIES_MAX || SSL_CTX_add_client_CA(ssl, authority));
    }
    sk_X509_pop_free(authorities, X509_free);
    /* An authority in the file counts by itself, without the root that signed it. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(ssl), X509_V_FLAG_PARTIAL_CHAIN);
    SSL_CTX_set_verify(ssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    return is_trusted ||
           failure_set(failure, "can't use the certificates in %s: %s", path, tls_take_reason());
}

/* No session is ever resumed, so each connection is checked against the authorities that are in force. */
static bool set_up(SSL_CTX *ssl, const struct settings *settings, struct notices *notices,
                   struct failure *failure)
{
    if (!ssl || !tls_choose_protocols(ssl))
        return failure_set(failure, "TlsCertFile: can't set OpenSSL up: %s", tls_take_reason());
    SSL_CTX_set_num_tickets(ssl, 0);
    SSL_CTX_set_options(ssl, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
    SSL_CTX_set_mode(ssl, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_read_ahead(ssl, true);
    SSL_CTX_set_max_cert_list(ssl, CLIENT_CHAIN_BYTES_MAX);

    if (!use_chain(ssl, settings->tls_cert_file, notices, failure))
        return failure_set(failure, "TlsCertFile: %s", failure->message);
    if (!use_key(ssl, settings->tls_key_file, failure))
        return failure_set(failure, "TlsKeyFile: %s", failure->message);
    return !settings->tls_ca_file || trust(ssl, settings->tls_ca_file, failure) ||
           failure_set(failure, "TlsCaFile: %s", failure->message);
}

bool tls_context_check_settings(const struct settings *settings, struct failure *failure)
{
    if (settings->tls_cert_file && !settings->tls_key_file)
        return failure_set(failure, "TlsCertFile: a certificate needs its key; set TlsKeyFile too");
    if (settings->tls_key_file && !settings->tls_cert_file)
        return failure_set(failure, "TlsKeyFile: a key needs its certificate; set TlsCertFile too");
    if (settings->tls_ca_file && !settings->tls_cert_file)
        return failure_set(failure,
                           "TlsCaFile: clients can show a certificate only over TLS; set TlsCertFile "
                           "and TlsKeyFile too");
    return true;
}

bool tls_context_load(struct tls_context **context, const struct settings *settings, struct notices *notices,
                      struct failure *failure)
{
    *context = NULL;
    if (!tls_context_check_settings(settings, failure))
        return false;
    if (!settings->tls_cert_file)
        return true;
    SSL_CTX *ssl = SSL_CTX_new(TLS_method());
    if (!set_up(ssl, settings, notices, failure)) {
        SSL_CTX_free(ssl);
        return false;
    }
    *context = memory_need(sizeof **context);
    (*context)->ssl = ssl;
    return true;
}

void tls_context_free(struct tls_context *context)
{
    if (context)
        SSL_CTX_free(context->ssl);
    free(context);
}

SSL *tls_context_create_ssl(const struct tls_context *context)
{
    return SSL_new(context->ssl);
}
