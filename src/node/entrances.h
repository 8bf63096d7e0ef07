/* Reads and checks what the settings say about ways in, other than addresses: the users, the files of TLS,
 * and the path of UnixSocket. For the supervisor. */
#pragma once

#include "commands/users.h"
#include "config/config.h"
#include "net/tls_context.h"

struct entrances {
    struct tls_context *tls; /* NULL without TLS */
    struct users *users;     /* NULL at a start without UsersFile, and once the pipeline has taken them */
};

/* For a start, or --check. A failure starts with where the setting was given. Free them after a failure too.
 */
bool entrances_prepare(struct entrances *entrances, struct config *config, struct failure *failure);
/* For SIGHUP. It logs its notices. */
bool entrances_reload(struct entrances *entrances, const struct settings *settings, struct failure *failure);
void entrances_free(struct entrances *entrances);
