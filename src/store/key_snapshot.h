/* Which keys one partition of a database held at one moment, for a listing that takes many slices. A key that
 * comes or goes before the listing has reached it gets a note of what it held. The listing takes such a key
 * from its note instead of from the index, so writers need not wait. Only the partition's owner. */
#pragma once

#include <sys/queue.h>

#include "base/quota.h"
#include "store/key_table.h"
#include "store/row.h"

/* What a key held before a change. */
struct key_state {
    bool is_present;
    uint8_t kind;
    int64_t deadline_ms;
};

struct key_note;

struct key_snapshot {
    LIST_ENTRY(key_snapshot) in_partition;
    uint32_t table;
    int64_t now_ms;
    uint64_t position, until; /* the positions that the listing has still to walk */
    struct quota *memory;

    struct key_table by_key;
    SLIST_HEAD(, key_note) notes;
    bool has_lost_one; /* for lack of memory */
    bool was_emptied;  /* the database was, which leaves no notes */
};

static inline struct key_state key_state_of(const struct row *row)
{
    return row ? (struct key_state){true, row->kind, row_deadline(row)} : (struct key_state){0};
}

/* Does nothing if the key has a note already, or is not ahead of the listing. */
void key_snapshot_note(struct key_snapshot *snapshot, const struct key_name *name, struct key_state before);

static inline bool key_snapshot_has_note(const struct key_snapshot *snapshot, const struct key_name *name)
{
    return key_table_find(&snapshot->by_key, name);
}

/* For the end of the walk. Removes up to `limit` notes, and visits those of keys that were there, unless
 * `visit` is NULL. True if some are left. */
typedef void key_note_visitor(void *context, struct bytes key, unsigned kind);
bool key_snapshot_drain(struct key_snapshot *snapshot, size_t limit, key_note_visitor *visit, void *context);
