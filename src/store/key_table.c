#include "store/key_table.h"

#include <stdlib.h>

#include "base/memory.h"

enum { BUCKETS_MIN = 64 };

void key_table_destroy(struct key_table *table)
{
    free(table->buckets);
    *table = (struct key_table){0};
}

/* The hash's low bits are alike within a partition, and equal for the keys of one tag. */
static struct key_entry **bucket_of(const struct key_table *table, uint64_t hash)
{
    return &table->buckets[hash >> 32 & (table->bucket_count - 1)];
}

/* The whole hash counts. A key that came with a wrong partition key differs only there, and must not lend its
 * partition to those who ask for the right one. */
struct key_entry *key_table_find(const struct key_table *table, const struct key_name *name)
{
    struct key_entry *entry = table->count ? *bucket_of(table, name->hash) : NULL;
    while (entry && !(entry->name.hash == name->hash && entry->name.table == name->table &&
                      bytes_equal(entry->name.key, name->key)))
        entry = entry->next;
    return entry;
}

static void link_entry(void *table, struct key_entry *entry)
{
    struct key_entry **bucket = bucket_of(table, entry->name.hash);
    entry->next = *bucket;
    *bucket = entry;
}

/* With no memory for more buckets, the chains just grow longer. */
static void grow(struct key_table *table, bool must)
{
    struct key_table grown = {.bucket_count = MAX(2 * table->bucket_count, BUCKETS_MIN),
                              .count = table->count};
    size_t size = grown.bucket_count * sizeof(struct key_entry *);
    grown.buckets = must ? memory_need(size) : memory_try(size);
    if (!grown.buckets)
        return;
    memset(grown.buckets, 0, size);
    key_table_visit(table, link_entry, &grown);
    free(table->buckets);
    *table = grown;
}

void key_table_need_room(struct key_table *table)
{
    if (table->count >= table->bucket_count)
        grow(table, true);
}

void key_table_add(struct key_table *table, struct key_entry *entry)
{
    if (table->count >= table->bucket_count)
        grow(table, !table->buckets);
    link_entry(table, entry);
    table->count++;
}

void key_table_remove(struct key_table *table, struct key_entry *entry)
{
    struct key_entry **link = bucket_of(table, entry->name.hash);
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    if (--table->count == 0 && table->bucket_count > BUCKETS_MIN)
        key_table_destroy(table);
}

void key_table_visit(struct key_table *table, void (*visit)(void *context, struct key_entry *entry),
                     void *context)
{
    for (size_t i = 0; table->buckets && i < table->bucket_count; i++) {
        for (struct key_entry *entry = table->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            visit(context, entry);
        }
    }
}
