/* Keys, each with its database, in the order of their coming. All zeros is an empty set with no bound. */
#pragma once

#include "base/bytes.h"

#include <uthash.h>

struct key_entry {
    UT_hash_handle hh;
    uint64_t value; /* the owner's */
    int64_t database;
    uint8_t name[];
};

struct key_set {
    struct key_entry *first;
    size_t bytes, bytes_max;
};

/* These two give NULL if the key is absent, and if there is no room for it. */
struct key_entry *key_set_find(const struct key_set *set, int64_t database, struct bytes name);
struct key_entry *key_set_add(struct key_set *set, int64_t database, struct bytes name);
/* `entry` may be NULL. */
void key_set_remove(struct key_set *set, struct key_entry *entry);
void key_set_clear(struct key_set *set);
void key_set_sort_by_database(struct key_set *set);

static inline size_t key_set_count(const struct key_set *set)
{
    return HASH_COUNT(set->first);
}

static inline struct key_entry *key_entry_next(const struct key_entry *entry)
{
    return entry->hh.next;
}

static inline struct bytes key_entry_name(const struct key_entry *entry)
{
    return bytes_of(entry->name, entry->hh.keylen - sizeof entry->database);
}
