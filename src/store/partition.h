/* A partition owns all that belongs to its share of the keys: memory, rows, indexes, deadlines and watches.
 * It knows no thread and no socket. One ldm at a time owns it; query threads read only what is marked. */
#pragma once

#include "store/compaction.h"
#include "store/expiry.h"
#include "store/hash_index.h"
#include "store/watches.h"

/* A table's id, modulo this, is its slot in every partition. Slot 0 is `kv`. */
enum { TABLE_SLOTS = 512 };

/* The rows that one table has in one partition. */
struct fragment {
    struct hash_index rows;
    uint32_t table;
    bool is_temporary; /* it has no redo, and is in no checkpoint */
    /* If set, it is told before a row comes, goes or is replaced, and no row is changed in place. */
    void (*on_change)(struct fragment *fragment, const struct row *old_row, const struct row *new_row);
    struct table_fragment *typed; /* the schema and ordered indexes; NULL for `kv` */
};

/* The value of a ROW_LARGE_MAP. Each field is a row, with the field's name as its key. */
struct large_map {
    struct hash_index fields;
    size_t bytes; /* of all names and values */
};

struct doomed_index;

/* An ordered index that does not hold all the fragment's rows yet. */
struct unbuilt_index {
    struct fragment *fragment;
    struct table_index *index; /* NULL if there is none */
};

struct partition {
    struct fragment kv;
    struct counter written_epoch; /* the last that changed it; set before the change shows to query threads */

    struct counter typed_rows; /* in all fragments but `kv` */
    unsigned number;
    uint32_t kv_generation; /* raised each time that `kv` is emptied */
    struct arena arena;
    struct expiry expiry;
    struct compaction compaction;
    struct watches watches;
    STAILQ_HEAD(, doomed_index) doomed;
    SLIST_HEAD(, table_index) dropped_indexes;
    struct unbuilt_index unbuilt;
    unsigned slot_limit; /* no slot from here on is in use */
    _Atomic(struct fragment *) fragments[TABLE_SLOTS];
};

struct partition *partition_create(unsigned number, unsigned partition_count, struct quota *data_memory,
                                   const struct key_hasher *hasher);
void partition_destroy(struct partition *partition);

/* NULL if there is no such table. For query threads too. */
static inline struct fragment *partition_fragment(const struct partition *partition, uint32_t table)
{
    if (table == 0)
        return (struct fragment *)&partition->kv;
    /* Pairs with the release in partition_add_fragment(). */
    struct fragment *fragment =
        atomic_load_explicit(&partition->fragments[table % TABLE_SLOTS], memory_order_acquire);
    return fragment && fragment->table == table ? fragment : NULL;
}

/* Any thread. */
static inline uint64_t partition_row_count(const struct partition *partition)
{
    return counter_get(&partition->kv.rows.count) + counter_get(&partition->typed_rows);
}

/* The table's slot must be free. */
struct fragment *partition_add_fragment(struct partition *partition, uint32_t table);

/* These take no time: the rows are gone at once, and partition_tidy() frees them. */
void partition_drop_fragment(struct partition *partition, struct fragment *fragment);
void partition_empty_kv(struct partition *partition);
void partition_discard_row(struct partition *partition, struct row *row);

/* One slice of freeing dropped rows or of resizing an index. False if there was nothing to do. */
bool partition_tidy(struct partition *partition);
/* The first of these alone. It leaves cursors valid. */
bool partition_free_dropped(struct partition *partition);
