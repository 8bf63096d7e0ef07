#include "signals/sharding.h"

#include <stdlib.h>

#include "base/memory.h"
#include "protocol/resp_reply.h"

struct sharding *sharding_create(const struct node_address *address)
{
    struct sharding *sharding = memory_need_aligned(sizeof *sharding);
    sharding->address = *address;
    pthread_mutex_init(&sharding->lock, NULL);
    return sharding;
}

void sharding_destroy(struct sharding *sharding)
{
    if (sharding)
        pthread_mutex_destroy(&sharding->lock);
    free(sharding);
}

bool sharding_find_primary(struct sharding *sharding, int slot, struct node_address *address)
{
    pthread_mutex_lock(&sharding->lock);
    const struct cluster_records *records = sharding->records;
    const struct group_member *primary =
        records ? known_group_primary(cluster_records_group(
                      records, slot == SLOT_OF_TABLES ? records->map.table_group : records->map.owners[slot]))
                : NULL;
    if (primary)
        *address = primary->address;
    pthread_mutex_unlock(&sharding->lock);
    return primary;
}

/* Redis gives an IPv6 address without brackets. */
int sharding_write_redirection(struct sharding *sharding, unsigned slot, struct buffer *reply)
{
    struct node_address address;
    if (!sharding_find_primary(sharding, (int)slot, &address) ||
        node_address_equals(&address, &sharding->address))
        return reply_error(reply, "CLUSTERDOWN Hash slot not served");
    struct host_and_port parts = node_address_split(&address);
    return reply_error(reply, "MOVED %u %s:%u", slot, parts.host, parts.port);
}
