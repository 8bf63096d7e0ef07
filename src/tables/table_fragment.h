/* What a fragment of a typed table has beside its rows: their layout, and ordered indexes that follow every
 * change. Only the partition's owner; query threads may read the layout, which never changes. */
#pragma once

#include "store/change.h"
#include "store/partition.h"
#include "tables/ordered_index.h"
#include "tables/schema.h"

struct table_index {
    struct ordered_index tree;
    struct baton_wire_index definition;
    /* The rows at lower positions of the hash index are in the tree, as are all written since the build
     * began. */
    uint64_t built_until;
    bool is_hidden;              /* from scans, since its definition is not logged yet */
    struct fragment *fragment;   /* NULL unless it is being built */
    struct index_loader *loader; /* while table_fragment_load() is at it */
    SLIST_ENTRY(table_index) link, in_unbuilt;
    struct garbage garbage; /* once it is dropped */
};

struct table_fragment {
    struct baton_wire_layout layout;
    uint64_t column_checksum;
    SLIST_HEAD(, table_index) indexes;
    uint32_t added_indexes; /* ever */
    uint32_t round;         /* for ordered_index_foresee() */
    struct baton_wire_slot slots[];
};

/* These two are for the partition and all its siblings. */
/* Gives them a blank of the table, and their own fragments just the schema's indexes, of which new ones join
 * `unbuilt`. `hidden_index` is an id, or 0. It keeps no pointer into the schema. */
void table_fragment_define(struct partition *first, const struct schema *schema, uint32_t hidden_index);
void table_fragment_drop(struct partition *first, uint32_t table);

/* Gives a partition its own fragment after the blank's pattern; past DataMemory too, if it `must`. Else NULL
 * if that is full. */
struct fragment *table_fragment_add(struct partition *partition, const struct fragment *blank, bool must);

enum { TABLE_FRAGMENT_BUILDING = -1 };

/* One slice of building the first of the partition's `unbuilt`. Unless it is still building, that one leaves
 * the list, and this returns an enum baton_status. An index that failed must be dropped. */
int table_fragment_build(struct partition *partition);
/* The same for rows that stand still, which is faster and packs the index tightly. It passes DataMemory if it
 * must. */
void table_fragment_load(struct partition *partition);

/* Brings the `index_bytes` of its tables up to date. */
void table_fragment_measure_indexes(struct partition *partition);

/* What to set aside for the ordered indexes, if `new_row` is to replace `old_row`, which may be NULL. */
size_t table_fragment_foresee(const struct fragment *fragment, const struct row *old_row,
                              const struct row *new_row);
/* Whether that value would move the row in an ordered index. */
bool table_fragment_would_move(const struct fragment *fragment, const struct row *row, struct bytes value);

/* For a schema from a file: whether it has the columns of the table with its id, if there is one. */
bool table_fragment_suits(const struct partition *partition, const struct schema *schema);

/* NULL if there is none, or scans may not use it yet. */
const struct table_index *table_fragment_index(const struct fragment *fragment, const char *name);

/* For recovery: whether a change from a file can be applied, and how many bytes of its key pick the
 * partition. */
bool table_fragment_accepts(const struct fragment *fragment, const struct change *change,
                            size_t *partition_key_length);
