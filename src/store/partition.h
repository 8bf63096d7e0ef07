/* A partition owns all that belongs to its share of the keys: memory, rows, indexes, deadlines and watches.
 * It knows no thread and no socket. One ldm at a time owns it; query threads read only what is marked. */
#pragma once

#include "base/buffer.h"
#include "store/compaction.h"
#include "store/expiry.h"
#include "store/hash_index.h"
#include "store/key_snapshot.h"
#include "store/slot_ledger.h"
#include "store/watches.h"
#include "store/write_stamps.h"

/* A typed table's id, modulo TABLE_SLOTS, is its slot in every partition, and is never 0. The multiples are
 * the ids of Redis's databases; database 0 is the table `kv`. */
enum { TABLE_SLOTS = 512, DATABASE_COUNT = 16, FRAGMENT_SLOTS = DATABASE_COUNT + TABLE_SLOTS };

static inline uint32_t database_table(unsigned database)
{
    return database * TABLE_SLOTS;
}

static inline bool table_is_database(uint32_t table)
{
    return table % TABLE_SLOTS == 0 && table < DATABASE_COUNT * TABLE_SLOTS;
}

static inline unsigned table_slot(uint32_t table)
{
    return table_is_database(table) ? table / TABLE_SLOTS : DATABASE_COUNT + table % TABLE_SLOTS;
}

/* The rows that one table or database has in one partition.
 *
 * A partition gets its own at the first write. Until then a *blank* stands in for a typed table's: a fragment
 * with no rows that never changes, so that many partitions can share it. Query threads see no blanks. */
struct fragment {
    struct hash_index rows;
    uint32_t table;
    bool is_temporary;        /* it has no redo, and is in no checkpoint */
    bool is_sized;            /* recovery has prepared its index for the rows to come */
    _Atomic uint16_t sharers; /* of a blank; else 0 */
    struct expiry *expiry;    /* NULL for a typed table whose rows never expire */

    /* For a typed table. `on_change`, if set, is told before a row comes, goes or is replaced, and then no
     * row is changed in place. */
    struct table_fragment *typed;
    void (*on_change)(struct fragment *fragment, const struct row *old_row, const struct row *new_row);
    void (*on_drop)(struct partition *partition, struct fragment *fragment);
    /* A slice of compacting what `typed` holds. `position` is 0 at first. False after the last one. */
    bool (*compact_slice)(struct fragment *fragment, uint64_t *position);
};

/* Memory that nobody can reach any more, and that is freed a slice at a time. */
struct garbage {
    STAILQ_ENTRY(garbage) link;
    /* False once it has freed all, itself too. */
    bool (*free_slice)(struct partition *partition, struct garbage *garbage);
};

/* What the files call a table's rows. */
struct logged_name {
    uint32_t table;
    uint32_t generation; /* a database's is raised when it is emptied */
};

/* A typed table's part in a partition. Any thread may read it. */
struct table_size {
    struct counter rows, row_bytes;
    struct counter index_bytes; /* as of the last upkeep */
};

/* How far a new unique index has come with a partition's rows. All zeros if there is none. */
struct unique_build {
    uint32_t table, index;
    uint64_t position;  /* in the hash index */
    struct buffer keys; /* that are still to be indexed, each followed by its 32-bit length */
    unsigned running_count;
    int status;
};

struct partition {
    struct fragment kv;
    struct store *store;
    struct redo *redo; /* its owner's; NULL with Durability=none */
    unsigned number;
    struct key_table watches;
    LIST_HEAD(, key_snapshot) snapshots;
    struct key_table blocked_keys;
    struct slot_ledger *ledger; /* NULL unless the data is sharded */
    struct counter hidden_keys; /* see slot_ledger.h */

    struct arena arena;
    struct counter other_rows; /* in all fragments but `kv` */
    struct logged_name logged_names[DATABASE_COUNT];
    uint64_t map_version; /* see database_map.h */
    struct compaction compaction;
    struct compaction_watch compaction_watch;
    STAILQ_HEAD(, garbage) garbage;
    struct partition *sibling;         /* the next of its owner's, in a ring */
    bool is_freeing;                   /* it has garbage, and counts in the store's `freeing_count` */
    SLIST_HEAD(, table_index) unbuilt; /* ordered indexes that don't hold all their rows yet */
    unsigned slot_limit;               /* no slot from here on is in use */
    _Atomic(struct fragment *) fragments[FRAGMENT_SLOTS];
    struct write_stamps stamps; /* for query threads too */
    struct table_size table_sizes[TABLE_SLOTS];
    struct fragment *blanks[TABLE_SLOTS]; /* one for every typed table */
    struct unique_build unique_build;
};

struct partition *partition_create(struct store *store, unsigned number);
void partition_destroy(struct partition *partition);

/* For an id from a request. All ids that a typed table ever has share one slot, so the caller must still
 * check that this is its present id. NULL if the partition has no fragment there. For query threads too. */
static inline struct fragment *partition_fragment_in_slot(const struct partition *partition, uint32_t table)
{
    if (likely(table == 0))
        return (struct fragment *)&partition->kv;
    /* Pairs with the release in partition_add_fragment(). */
    return atomic_load_explicit(&partition->fragments[table_slot(table)], memory_order_acquire);
}

/* The same for the id under which the rows are stored. */
static inline struct fragment *partition_fragment(const struct partition *partition, uint32_t table)
{
    struct fragment *fragment = partition_fragment_in_slot(partition, table);
    return likely(table == 0) || (fragment && fragment->table == table) ? fragment : NULL;
}

/* The table's slot must be free. */
struct fragment *partition_add_fragment(struct partition *partition, uint32_t table);

static inline bool fragment_is_blank(const struct fragment *fragment)
{
    return atomic_load_explicit(&fragment->sharers, memory_order_relaxed) > 0;
}

/* NULL if there is no such typed table. */
static inline struct fragment *partition_blank(const struct partition *partition, uint32_t table)
{
    struct fragment *blank = partition->blanks[table % TABLE_SLOTS];
    return blank && blank->table == table ? blank : NULL;
}

/* It takes the place of the table's earlier one. The last partition to let go of a blank calls free(). */
void partition_set_blank(struct partition *partition, struct fragment *blank);

/* Its own fragment of a typed table, or else the blank. NULL if there is no such table. */
static inline struct fragment *partition_fragment_or_blank(const struct partition *partition, uint32_t table)
{
    struct fragment *fragment = partition_fragment(partition, table);
    return table_is_database(table) || fragment ? fragment : partition_blank(partition, table);
}

/* The same for the slot of any table. A database gets its own fragment now. */
static inline struct fragment *partition_use_fragment(struct partition *partition, uint32_t table)
{
    struct fragment *fragment = partition_fragment_in_slot(partition, table);
    if (likely(fragment))
        return fragment;
    return table_is_database(table) ? partition_add_fragment(partition, table)
                                    : partition->blanks[table % TABLE_SLOTS];
}

static inline struct logged_name partition_logged_name(const struct partition *partition, uint32_t table)
{
    return table_is_database(table) ? partition->logged_names[table_slot(table)]
                                    : (struct logged_name){.table = table};
}

/* Any thread. */
static inline uint64_t partition_row_count(const struct partition *partition)
{
    return counter_get(&partition->kv.rows.count) + counter_get(&partition->other_rows);
}

/* The same without the rows of typed tables. */
static inline uint64_t partition_key_count(const struct partition *partition)
{
    uint64_t count = 0;
    for (unsigned database = 0; database < DATABASE_COUNT; database++) {
        const struct fragment *fragment = partition_fragment(partition, database_table(database));
        count += fragment ? counter_get(&fragment->rows.count) : 0;
    }
    return count;
}

/* Whether a key that it has is hidden (slot_ledger.h). */
static inline bool partition_hides(const struct partition *partition, struct bytes key)
{
    return unlikely(counter_get(&partition->hidden_keys)) &&
           !slot_set_has_key(&partition->ledger->owned.set, key);
}

static inline bool partition_has_leftovers(const struct partition *partition)
{
    return unlikely(counter_get(&partition->hidden_keys)) && partition->ledger->drops_hidden;
}

/* Before a row of a typed table comes, goes or is replaced. One of the two may be NULL. */
void partition_note_change_of_table(struct partition *partition, struct fragment *fragment,
                                    const struct row *old_row, const struct row *new_row);

/* Whether someone must hear of a change to a key, through partition_tell_observers(). */
static inline bool partition_has_observers(const struct partition *partition)
{
    return partition->watches.count || !LIST_EMPTY(&partition->snapshots);
}

/* `after` is the key's row now, or NULL. */
void partition_tell_observers(struct partition *partition, const struct key_name *name,
                              struct key_state before, const struct row *after);

/* These take no time: the rows are gone at once, and partition_tidy() frees them. */
void partition_drop_table(struct partition *partition, uint32_t table);
void partition_empty_database(struct partition *partition, unsigned database, uint32_t generation);
void partition_discard_row(struct partition *partition, struct row *row);
void partition_discard(struct partition *partition, struct garbage *garbage);

/* One slice of freeing garbage or of resizing an index. False if there was nothing to do. */
bool partition_tidy(struct partition *partition);
/* One slice of freeing garbage alone. It leaves cursors valid. */
bool partition_free_garbage(struct partition *partition);
/* The same for the first of its owner's partitions that has any. */
bool partition_free_owners_garbage(struct partition *partition);
/* Whether that much fits under DataMemory, once as much garbage is freed as it takes, or keys are evicted for
 * it afterwards. */
bool partition_make_room(struct partition *partition, size_t bytes);
