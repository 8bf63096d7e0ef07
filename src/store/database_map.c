#include "store/database_map.h"

struct database_map database_map_of(const struct partition *partition)
{
    struct database_map map;
    for (unsigned database = 0; database < DATABASE_COUNT; database++)
        map.logged_as[database] = (uint8_t)table_slot(partition->logged_names[database].table);
    return map;
}

bool database_map_is_valid(struct bytes map)
{
    for (int database = 0; database < DATABASE_COUNT; database++)
        if (map.length != DATABASE_COUNT || !memchr(map.data, database, map.length))
            return false;
    return true;
}

uint32_t database_map_find(const struct partition *partition, uint32_t logged_table)
{
    for (unsigned database = 0; database < DATABASE_COUNT; database++)
        if (partition->logged_names[database].table == logged_table)
            return database_table(database);
    return logged_table;
}

struct swapped {
    struct partition *partition;
    struct fragment *fragments[2];
};

/* A key that neither database has is the same as before. */
static void touch_if_swapped(void *context, struct key_entry *entry)
{
    const struct swapped *swapped = context;
    const struct key_name *name = &entry->name;
    bool is_concerned = false, is_present = false;
    for (size_t i = 0; i < COUNT_OF(swapped->fragments); i++) {
        is_concerned |= swapped->fragments[i]->table == name->table;
        is_present |= hash_index_find(&swapped->fragments[i]->rows, name->hash, name->key,
                                      &(struct hash_place){0}) != NULL;
    }
    if (is_concerned && is_present)
        watches_touch(&swapped->partition->watches, name);
}

void database_map_swap(struct partition *partition, unsigned first, unsigned second, uint64_t version)
{
    struct fragment *one = partition_use_fragment(partition, database_table(first));
    struct fragment *other = partition_use_fragment(partition, database_table(second));
    hash_index_swap(&one->rows, &other->rows);
    expiry_swap(one->expiry, other->expiry);
    SWAP(one->is_sized, other->is_sized);
    SWAP(partition->logged_names[first], partition->logged_names[second]);
    partition->map_version = version;

    key_table_visit(&partition->watches, touch_if_swapped, &(struct swapped){partition, {one, other}});
    struct key_snapshot *snapshot;
    LIST_FOREACH (snapshot, &partition->snapshots, in_partition)
        snapshot->was_emptied |= snapshot->table == one->table || snapshot->table == other->table;
}

void database_map_follow(struct partition *partition, struct bytes map, uint64_t version)
{
    for (unsigned database = 0; database < DATABASE_COUNT; database++) {
        unsigned holder = table_slot(database_map_find(partition, database_table(map.data[database])));
        if (holder != database)
            database_map_swap(partition, database, holder, version);
    }
    partition->map_version = version;
}
