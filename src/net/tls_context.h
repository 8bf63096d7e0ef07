/* The node's certificate and key, the authorities that it trusts, and its choice of versions and ciphers.
 * Any thread may use a context, which never changes. Streams that were made from it may outlive it. */
#pragma once

#include "config/notices.h"
#include "config/settings.h"

struct tls_context;
struct ssl_st;

/* Whether TlsCertFile, TlsKeyFile and TlsCaFile go together. It reads no file. */
bool tls_context_check_settings(const struct settings *settings, struct failure *failure);

/* Reads those files. `*context` is NULL after a failure, or if they are not set. A failure starts with the
 * name of the setting that is to blame. */
bool tls_context_load(struct tls_context **context, const struct settings *settings, struct notices *notices,
                      struct failure *failure);
/* Takes NULL too. */
void tls_context_free(struct tls_context *context);

/* For tls_stream.c. NULL if there is no memory. */
struct ssl_st *tls_context_create_ssl(const struct tls_context *context);
