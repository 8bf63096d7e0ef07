/* Reads and checks what the settings say about ways in, other than addresses: the files of TLS, and the path
 * of UnixSocket. For the supervisor. */
#pragma once

#include "config/config.h"
#include "net/tls_context.h"

/* For a start, or --check. `*tls` is NULL without TLS. A failure starts with where the setting was given. */
bool entrances_prepare(struct config *config, struct tls_context **tls, struct failure *failure);
/* For SIGHUP. It logs its notices. */
bool entrances_reload(const struct settings *settings, struct tls_context **tls, struct failure *failure);
