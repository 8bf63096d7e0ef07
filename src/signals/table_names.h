/* What recv and tc must know of the typed tables, since a request has only the id: their names, for users'
 * rights, and which have a unique index. main writes that before anyone hears of a table or an index. Any
 * thread. */
#pragma once

#include <pthread.h>

#include "store/partition.h"
#include "tables/schema.h"

struct table_name {
    uint32_t table;
    char text[BATON_NAME_BYTES_MAX + 1];
};

struct table_names {
    pthread_mutex_t lock;
    struct table_name by_slot[TABLE_SLOTS];
    atomic_bool has_unique_index[TABLE_SLOTS];
};

static inline void table_names_set(struct table_names *names, const struct schema *schema)
{
    const struct baton_wire_table *table = &schema->table;
    atomic_store(&names->has_unique_index[table->id % TABLE_SLOTS], schema_count_unique_indexes(schema) > 0);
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
