/* The names of the typed tables, by which recv checks a user's rights: a request has only the id. main writes
 * them before anyone hears of a table. Any thread. */
#pragma once

#include <baton/wire_table.h>
#include <pthread.h>

#include "store/partition.h"

struct table_name {
    uint32_t table;
    char text[BATON_NAME_BYTES_MAX + 1];
};

struct table_names {
    pthread_mutex_t lock;
    struct table_name by_slot[TABLE_SLOTS];
};

static inline void table_names_set(struct table_names *names, const struct baton_wire_table *table)
{
    pthread_mutex_lock(&names->lock);
    struct table_name *name = &names->by_slot[table->id % TABLE_SLOTS];
    name->table = table->id;
    memcpy(name->text, table->name, sizeof name->text);
    pthread_mutex_unlock(&names->lock);
}

/* False if no table has that id, unless one that was dropped had. */
static inline bool table_names_find(struct table_names *names, uint32_t table, struct table_name *name)
{
    pthread_mutex_lock(&names->lock);
    *name = names->by_slot[table % TABLE_SLOTS];
    pthread_mutex_unlock(&names->lock);
    return name->table == table && *name->text;
}
