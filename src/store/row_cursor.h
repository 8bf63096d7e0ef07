/* A key's place in a fragment, and the one way to change what is there: live writes, commits and recovery all
 * come through here, so indexes, deadlines and watches can't be forgotten. Only a walk of the index deletes
 * rows otherwise, with expiry_remove(). Only the partition's owner.
 *
 * If a row would grow and DataMemory is full, a function that takes `must` returns false or NULL, with
 * nothing changed. With `must` set, it exceeds DataMemory instead. */
#pragma once

#include "store/store.h"

struct row_cursor {
    struct partition *partition;
    struct fragment *fragment;
    uint64_t hash;
    struct row *row; /* NULL if the key is absent. It may be past its deadline */
    struct hash_place place;
};

/* The cursor holds until something else changes the fragment. */
static inline void row_cursor_seek(struct row_cursor *cursor, struct partition *partition,
                                   struct fragment *fragment, uint64_t hash, struct bytes key)
{
    cursor->partition = partition;
    cursor->fragment = fragment;
    cursor->hash = hash;
    cursor->row = hash_index_find(&fragment->rows, hash, key, &cursor->place);
}

bool row_cursor_apply(struct row_cursor *cursor, const struct change *change, bool must);

/* Puts the source's row under the target's key, in any partition that the caller may work on. The keys
 * differ. A large row's parts are not copied, or else one by one. Both cursors hold afterwards only for
 * their rows. */
void row_cursor_rename(struct row_cursor *source, struct row_cursor *target, struct bytes target_key);

/* Puts the same row in a place of less waste. Nobody can tell, so there is nothing to log. */
void row_cursor_relocate(struct row_cursor *cursor);

/* The two halves of a PUT, for a transaction: build a row that no index holds, and later put it in the key's
 * place. Installing NULL deletes. */
struct row *row_cursor_build(struct row_cursor *cursor, const struct change *put, bool must);
void row_cursor_install(struct row_cursor *cursor, struct row *row);

/* For a type's amend(). The row keeps its key, kind and deadline. */

bool row_cursor_set_value(struct row_cursor *cursor, struct bytes value, bool must);
/* Keeps the value's first `length` bytes, and adds `tail`, in a time that follows the tail's length. */
bool row_cursor_extend(struct row_cursor *cursor, size_t length, struct bytes tail, bool must);
/* The same for bytes anywhere. A value that is too short gets zeros first. */
bool row_cursor_overwrite(struct row_cursor *cursor, size_t offset, struct bytes part, bool must);
/* Makes it a large row with no parts. */
void row_cursor_make_large(struct row_cursor *cursor);
/* A row that stands for a part, in a body's own index. It may replace one that is as large on a full node. */
struct row *row_cursor_build_part(struct partition *partition, struct bytes name, struct bytes value,
                                  const struct row *replaced, bool must);
