/* Finds what is noted about a key, such as its lock or its watches, by the key's own secret hash. The entries
 * are part of the caller's structs. All zeros is an empty table. One thread at a time. */
#pragma once

#include "base/bytes.h"

struct key_name {
    uint32_t table;
    uint64_t hash;
    struct bytes key;
};

/* The same name, with its key in `room`. */
static inline struct key_name key_name_copy(const struct key_name *name, uint8_t *room)
{
    bytes_copy(room, name->key);
    return (struct key_name){name->table, name->hash, bytes_of(room, name->key.length)};
}

struct key_entry {
    struct key_entry *next;
    struct key_name name;
};

struct key_table {
    struct key_entry **buckets;
    size_t bucket_count;
    size_t count;
};

/* Leaves the entries alone. */
void key_table_destroy(struct key_table *table);

/* NULL if there is none. */
struct key_entry *key_table_find(const struct key_table *table, const struct key_name *name);
/* Its name must be set, and not be in the table. */
void key_table_add(struct key_table *table, struct key_entry *entry);
/* After this, adding one allocates nothing. */
void key_table_need_room(struct key_table *table);
void key_table_remove(struct key_table *table, struct key_entry *entry);

/* The visitor may remove the entry that it is given. */
void key_table_visit(struct key_table *table, void (*visit)(void *context, struct key_entry *entry),
                     void *context);
