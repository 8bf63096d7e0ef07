/* Reads and checks the users and the files of TLS that the settings name. At a start it checks the path of
 * UnixSocket too. For the supervisor. */
#pragma once

#include "commands/users.h"
#include "config/config.h"
#include "net/tls_context.h"

struct credentials {
    struct tls_context *tls; /* NULL without TLS */
    struct users *users;     /* NULL at a start without UsersFile, and once the pipeline has taken them */
};

/* For a start, or --check. A failure starts with where the setting was given. Free them after a failure too.
 */
bool credentials_prepare(struct credentials *credentials, struct config *config, struct failure *failure);
/* For SIGHUP. It logs its notices. */
bool credentials_reload(struct credentials *credentials, const struct settings *settings,
                        struct failure *failure);
void credentials_free(struct credentials *credentials);
