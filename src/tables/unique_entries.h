/* A unique index is a hidden table of *entries*, stored and logged like any other under the index's id:
 *
 *   key: the values of the index's columns     value: the primary key of the row that has them
 *
 * A row with a NULL in one of those columns has no entry. An entry has its row's deadline, so the two expire
 * with no word between them. signals/index_job.h says how writes keep the entries exact. Any thread. */
#pragma once

#include "tables/tuple.h"

/* That of the hidden table. free() releases it. */
struct schema *unique_entries_schema(const struct schema *schema, const struct baton_wire_index *index);

/* Appends the value of that row's entries. */
void unique_entries_write_value(struct bytes row_key, struct buffer *out);

static inline struct bytes unique_entries_row_key(const struct row *entry)
{
    return bytes_of(row_value(entry).data + sizeof(uint32_t), entry->value_length - sizeof(uint32_t));
}

/* Whether that is the key of the row's entry. */
bool unique_entries_match(const struct unique_index *index, struct tuple row, struct bytes key);

/* In the next two, `before` and `after` are one row around a change, and one of them may be NULL. */

bool unique_entries_differ(const struct tuple *before, const struct tuple *after);

struct entry_change {
    uint32_t index;
    bool adds; /* or gives it a new deadline; else it removes it */
    struct bytes key;
};

/* Appends the changes to the entries of one index, or with an id of 0 of all. Any two rows' come in the same
 * order, so locking them one by one can't deadlock. Returns an enum baton_status. */
int unique_entries_list_changes(const struct tuple *before, const struct tuple *after, uint32_t index,
                                struct buffer *out);
/* Reads the change at `*at` in such a list, and steps over it. */
struct entry_change unique_entries_next_change(const struct buffer *changes, size_t *at);
