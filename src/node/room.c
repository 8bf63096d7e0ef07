#include "node/room.h"

#include <sys/resource.h>

#include "signals/admission.h"

/* Kept from clients: files, and a poller for each thread of two layouts, as during a reshape. */
enum { RESERVED_DESCRIPTORS = 32, DESCRIPTORS_FOR_A_THREAD = 4 };

struct room room_for_clients(const struct config *config, struct notices *notices)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);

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
    return (struct room){clients, spare_places};
}
