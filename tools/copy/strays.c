#include "copy/strays.h"

#include "copy/key_batch.h"

#include <stdlib.h>

static void drop_keys_if(struct key_set *keys, struct resp_client *client, bool exists)
{
    for (const struct key_entry *entry = keys->first; entry; entry = key_entry_next(entry))
        resp_client_send(client, WORDS(WORD("EXISTS"), key_entry_name(entry)));
    for (struct key_entry *entry = keys->first, *next; entry; entry = next) {
        next = key_entry_next(entry);
        if ((resp_client_take_integer(client) > 0) == exists || client->is_broken)
            key_set_remove(keys, entry);
    }
}

/* Of the keys in other slots than its own, FROM knows nothing. */
static void keep_keys_in(struct key_set *keys, const struct slot_set *slots)
{
    for (struct key_entry *entry = keys->first, *next; entry; entry = next) {
        next = key_entry_next(entry);
        if (!slot_set_has_key(slots, key_entry_name(entry)))
            key_set_remove(keys, entry);
    }
}

void strays_visit(struct migration *migration,
                  void (*found)(struct migration *migration, int64_t database, struct bytes name))
{
    struct census census = peer_census(&migration->to);
    migration_begin(migration, "look through TO", (uint64_t)census.keys);
    for (size_t i = 0; i < census.count; i++) {
        struct key_scan scan = {.peer = &migration->to, .database = census.databases[i].number};
        int64_t database = migration_database_at(&migration->from, scan.database);
        while (key_scan_next(&scan)) {
            migration->keys_done += key_set_count(&scan.keys);
            if (migration->from_share.is_in_cluster)
                keep_keys_in(&scan.keys, &migration->from_share.slots);
            if (peer_select(&migration->from, database))
                drop_keys_if(&scan.keys, &migration->from.client, true);
            /* One that has expired meanwhile is no stray. */
            drop_keys_if(&scan.keys, &migration->to.client, false);
            for (const struct key_entry *entry = scan.keys.first; entry; entry = key_entry_next(entry))
                found(migration, database, key_entry_name(entry));
            writer_settle(&migration->writer);
            migration_goes_on(migration);
        }
    }
    free(census.databases);
}
