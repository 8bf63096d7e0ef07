#include "copy/key_set.h"

#include "base/memory.h"

#include <stdlib.h>

/* The database and the name together are uthash's key. */
_Static_assert(offsetof(struct key_entry, name) == offsetof(struct key_entry, database) + sizeof(int64_t),
               "the name must follow the database");

static struct key_entry *make_entry(int64_t database, struct bytes name)
{
    struct key_entry *entry = memory_need(sizeof *entry + name.length);
    entry->database = database;
    bytes_copy(entry->name, name);
    entry->hh.key = (uint8_t *)entry + offsetof(struct key_entry, database);
    entry->hh.keylen = (unsigned)(sizeof database + name.length);
    HASH_VALUE(entry->hh.key, entry->hh.keylen, entry->hh.hashv);
    return entry;
}

static struct key_entry *find_like(const struct key_set *set, const struct key_entry *wanted)
{
    struct key_entry *found;
    HASH_FIND_BYHASHVALUE(hh, set->first, wanted->hh.key, wanted->hh.keylen, wanted->hh.hashv, found);
    return found;
}

struct key_entry *key_set_find(const struct key_set *set, int64_t database, struct bytes name)
{
    if (!set->first)
        return NULL;
    struct key_entry *wanted = make_entry(database, name), *found = find_like(set, wanted);
    free(wanted);
    return found;
}

struct key_entry *key_set_add(struct key_set *set, int64_t database, struct bytes name)
{
    struct key_entry *entry = make_entry(database, name), *found = find_like(set, entry);
    if (found || (set->bytes_max && set->bytes >= set->bytes_max)) {
        free(entry);
        return found;
    }
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, set->first, entry->hh.key, entry->hh.keylen, entry->hh.hashv, entry);
    set->bytes += sizeof *entry + name.length;
    return entry;
}

void key_set_remove(struct key_set *set, struct key_entry *entry)
{
    if (!entry)
        return;
    set->bytes -= sizeof *entry + key_entry_name(entry).length;
    HASH_DEL(set->first, entry);
    free(entry);
}

void key_set_clear(struct key_set *set)
{
    struct key_entry *entry = set->first;
    HASH_CLEAR(hh, set->first);
    for (struct key_entry *next; entry; entry = next) {
        next = key_entry_next(entry);
        free(entry);
    }
    set->bytes = 0;
}

static int compare_databases(const struct key_entry *one, const struct key_entry *other)
{
    return (one->database > other->database) - (one->database < other->database);
}

void key_set_sort_by_database(struct key_set *set)
{
    HASH_SORT(set->first, compare_databases);
}
