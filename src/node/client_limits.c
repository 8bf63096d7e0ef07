#include "node/client_limits.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/resource.h>

#include "base/require.h"
#include "signals/admission.h"

/* Kept from clients: files, and a poller for each thread of two layouts, as during a reshape. */
enum { RESERVED_DESCRIPTORS = 32, DESCRIPTORS_FOR_A_THREAD = 4 };

struct client_limits client_limits_plan(const struct config *config, struct notices *notices)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        fail_outside("can't ask the system how many files this process may open: %s", strerror(errno));
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;

    rlim_t reserved = MIN(RESERVED_DESCRIPTORS + config->settings.bind_addresses.count +
                              DESCRIPTORS_FOR_A_THREAD * config->layout.thread_count,
                          limit.rlim_cur / 2);
    rlim_t sockets = limit.rlim_cur - reserved;
    unsigned spare_places = (unsigned)MIN(howmany(sockets, 4), SPARE_PLACES);
    unsigned clients = (unsigned)MIN(sockets - spare_places, config->settings.max_clients);
    if (clients < config->settings.max_clients)
        notices_add(notices,
                    "this process may open only %lu files, so it takes %u clients, not MaxClients=%u; raise "
                    "`ulimit -n`",
                    limit.rlim_cur, clients, config->settings.max_clients);
    return (struct client_limits){clients, spare_places, (unsigned)MIN(sockets - spare_places, UINT_MAX)};
}
