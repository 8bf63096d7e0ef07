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
    struct fragment *fragment; /* NULL unless it is being built */
    SLIST_ENTRY(table_index) link, in_unbuilt;
    struct garbage garbage; /* once it is dropped */
};

struct table_fragment {
    struct baton_wire_layout layout;
    uint64_t column_checksum;
    SLIST_HEAD(, table_index) indexes;
    struct baton_wire_slot slots[];
};

/* Makes the table's fragment if the partition lacks it, and gives it just the schema's indexes. It keeps no
 * pointer into the schema. A new index on a fragment that has rows is among the partition's `unbuilt`. */
void table_fragment_define(struct partition *partition, const struct schema *schema);

enum { TABLE_FRAGMENT_BUILDING = -1 };

/* One slice of building the first of the partition's `unbuilt`; past DataMemory too, if it `must`. Unless it
 * is still building, that one leaves the list, and this returns an enum baton_status. An index that failed
 * must be dropped. */
int table_fragment_build(struct partition *partition, bool must);

/* For a schema from a file: whether it has the columns of the fragment with its id, if there is one. */
bool table_fragment_suits(const struct partition *partition, const struct schema *schema);

/* NULL if there is none, or it is not built yet. */
const struct table_index *table_fragment_index(const struct fragment *fragment, const char *name);

/* For recovery: whether a change from a file can be applied, and how many bytes of its key pick the
 * partition. */
bool table_fragment_accepts(const struct fragment *fragment, const struct change *change,
                            size_t *partition_key_length);
