/* Turns a connection's options into what OpenSSL trusts, shows and checks. */
#include "base/tls_choices.h"
#include "client/tls_stream.h"

#include <openssl/x509v3.h>
#include <stdio.h>

static bool wants_tls(const baton_options *options)
{
    return options->tls || options->tls_ca_file || options->tls_cert_file || options->tls_key_file ||
           options->tls_server_name;
}

static bool refuse(char *error, const char *what, const char *name, const char *reason)
{
    snprintf(error, BATON_ERROR_BYTES, "can't use the %s %.500s: %s", what, name, reason);
    ERR_clear_error();
    return false;
}

static bool trust(SSL_CTX *context, const char *ca_file, char *error)
{
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    if (!ca_file)
        return SSL_CTX_set_default_verify_paths(context) ||
               refuse(error, "authorities", "of the system", tls_take_reason());
    /* An authority in the file counts by itself, without the root that signed it. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    return SSL_CTX_load_verify_file(context, ca_file) || refuse(error, "CA file", ca_file, tls_take_reason());
}

static bool show_identity(SSL_CTX *context, const baton_options *options, char *error)
{
    const char *cert_file = options->tls_cert_file;
    const char *key_file = options->tls_key_file ? options->tls_key_file : cert_file;
    if (!cert_file)
        return !key_file || refuse(error, "key file", key_file, "no certificate is given with it");

    bool is_encrypted = false;
    SSL_CTX_set_default_passwd_cb(context, tls_refuse_passphrase);
    if (!SSL_CTX_use_certificate_chain_file(context, cert_file))
        return refuse(error, "certificate file", cert_file, tls_take_reason());
    SSL_CTX_set_default_passwd_cb_userdata(context, &is_encrypted);
    bool is_used = SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) &&
                   SSL_CTX_check_private_key(context);
    SSL_CTX_set_default_passwd_cb_userdata(context, NULL);
    if (is_used)
        return true;
    if (ERR_SYSTEM_ERROR(ERR_peek_error()))
        return refuse(error, "key file", key_file, tls_take_reason());
    return refuse(error, "key file", key_file,
                  is_encrypted ? "it is encrypted" : "it does not hold the certificate's key in PEM form");
}

/* An IPv6 address may end in a zone, which no certificate has. */
static bool expect_address(SSL *ssl, const char *name)
{
    char address[64];
    snprintf(address, sizeof address, "%.*s", (int)strcspn(name, "%"), name);
    return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), address);
}

/* OpenSSL would check no name at all for an empty one, and take any name below one that starts with a dot. */
static bool expect_name(SSL *ssl, const baton_options *options, char *error)
{
    const char *name = options->tls_server_name;
    if (!name)
        name = *options->host == '/' ? "localhost" : options->host;
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (expect_address(ssl, name) ||
        (*name && *name != '.' && SSL_set1_host(ssl, name) && SSL_set_tlsext_host_name(ssl, name)))
        return true;
    return refuse(error, "server name", *name ? name : "\"\"", "it is no host name or IP address");
}

/* NULL on failure. */
static SSL *create_ssl(const baton_options *options, char *error)
{
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *ssl = NULL;
    *error = '\0';
    if (context && tls_choose_protocols(context) && trust(context, options->tls_ca_file, error) &&
        show_identity(context, options, error))
        ssl = SSL_new(context);
    SSL_CTX_free(context);
    if (ssl && expect_name(ssl, options, error))
        return ssl;
    if (!*error)
        snprintf(error, BATON_ERROR_BYTES, "can't set OpenSSL up: %s", tls_take_reason());
    SSL_free(ssl);
    return NULL;
}

int baton_transport_open(struct baton_transport *transport, const baton_options *options,
                         uint64_t deadline_ns, char error[BATON_ERROR_BYTES])
{
    if (!wants_tls(options))
        return baton_transport_open_plain(transport, options, deadline_ns, error);
    SSL *ssl = create_ssl(options, error);
    if (!ssl)
        return BATON_BAD_CALL;
    int status = baton_transport_open_plain(transport, options, deadline_ns, error);
    if (status != BATON_OK) {
        SSL_free(ssl);
        return status;
    }
    const char *fault = NULL;
    if (baton_tls_start(transport, ssl, options, deadline_ns, &fault))
        return BATON_OK;
    snprintf(error, BATON_ERROR_BYTES, "%s: %s", baton_status_text(BATON_TLS_FAILED), fault);
    baton_transport_close(transport);
    return BATON_TLS_FAILED;
}
