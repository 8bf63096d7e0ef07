/* What a fragment of a typed table has beside its rows: their format, and ordered indexes that follow every
 * change. Only the partition's owner; query threads may read the format, but for what it shares. */
#pragma once

#include "store/change.h"
#include "store/partition.h"
#include "tables/ordered_index.h"

struct table_index {
    struct ordered_index tree;
    struct baton_wire_index definition;
    /* The rows at lower positions of the hash index are in the tree, as are all written since the build
     * began. */
    uint64_t built_until;
    struct fragment *fragment;   /* NULL unless it is being built */
    struct index_loader *loader; /* while table_fragment_load() is at it */
    SLIST_ENTRY(table_index) link, in_unbuilt;
    struct garbage garbage; /* once it is dropped */
};

struct table_fragment {
    _Atomic(struct table_format *) format; /* a blank's own; else a copy of that */
    SLIST_HEAD(, table_index) indexes;
    uint32_t added_indexes; /* how many it has ever got, so that a transaction notices a new one */
    uint32_t round;         /* for ordered_index_foresee() */
};

static inline const struct table_format *table_fragment_format(const struct fragment *fragment)
{
    /* Pairs with the release in set_format(). */
    return atomic_load_explicit(&fragment->typed->format, memory_order_acquire);
}

/* The fragment, or else the blank, of the table that clients know by this id. NULL if no table has that
 * id. */
static inline struct fragment *table_fragment_find(struct partition *partition, uint32_t id)
{
    struct fragment *fragment = table_is_database(id) ? NULL : partition_use_fragment(partition, id);
    return fragment && table_fragment_format(fragment)->id == id ? fragment : NULL;
}

/* Whether a query thread can answer a request with that id from the row. */
static inline bool table_fragment_may_share(const struct fragment *fragment, uint32_t id,
                                            const struct row *row)
{
    const struct table_format *format = table_fragment_format(fragment);
    return format->id == id && table_format_version_of(row->kind, row_value(row)) == format->version;
}

static inline size_t table_fragment_partition_key_length(const struct fragment *fragment, struct bytes key)
{
    return baton_wire_tuple_length(&table_fragment_format(fragment)->layout, BATON_WIRE_PARTITION_TUPLE,
                                   key.data);
}

/* For a key that passed the checks. */
static inline struct key_name table_fragment_name(const struct fragment *fragment,
                                                  const struct key_hasher *hasher, struct bytes key)
{
    return (struct key_name){
        fragment->table,
        key_hash_partitioned(hasher, key, table_fragment_partition_key_length(fragment, key)), key};
}

/* These three are for the partition and all its siblings, and keep no pointer into the schema. */
/* Gives them a blank of the table, and their own fragments its format and just its ordered indexes, of which
 * new ones join `unbuilt`. The entries of a unique index that it has lost are dropped. */
void table_fragment_define(struct partition *first, const struct schema *schema);
/* Gives them a blank for the entries of each of its unique indexes, where they have none. */
void table_fragment_define_entries(struct partition *first, const struct schema *schema);
/* With its entries. The id is the stored one. */
void table_fragment_drop(struct partition *first, uint32_t table);

/* Gives a partition its own fragment after the blank's pattern; past DataMemory too, if it `must`. Else NULL
 * if that is full. */
struct fragment *table_fragment_add(struct partition *partition, const struct fragment *blank, bool must);

enum { TABLE_FRAGMENT_BUILDING = -1 };

/* One slice of building the first of the partition's `unbuilt`. Unless it is still building, that one leaves
 * the list, and this returns an enum baton_status. An index that failed must be dropped. If it `must`, it
 * passes DataMemory. */
int table_fragment_build(struct partition *partition, bool must);
/* The same for rows that stand still, which is faster and packs the index tightly. It passes DataMemory if it
 * must. */
void table_fragment_load(struct partition *partition);

/* Brings the `index_bytes` of its tables up to date. */
void table_fragment_measure_indexes(struct partition *partition);

/* What to set aside for the ordered indexes, if `new_row` is to replace `old_row`, which may be NULL. */
size_t table_fragment_foresee(const struct fragment *fragment, const struct row *old_row,
                              const struct row *new_row);
/* Whether the change would move the row in an ordered index. */
bool table_fragment_would_move(const struct fragment *fragment, struct tuple row, struct tuple changed);

/* NULL if there is none, or scans may not use it yet. */
const struct table_index *table_fragment_index(const struct fragment *fragment, const char *name);
/* NULL if there is none. */
const struct table_index *table_fragment_index_with_id(const struct fragment *fragment, uint32_t id);

/* For a change from a file. */
enum value_verdict table_fragment_judge(const struct fragment *fragment, const struct change *change);
