/* A key's place in a fragment, and the one way to change what is there: live writes, commits and recovery all
 * come through here, so indexes, deadlines and watches can't be forgotten. Only the partition's owner. */
#pragma once

#include "store/change.h"
#include "store/partition.h"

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

/* False, with nothing changed, if the row would grow and DataMemory is full; never false if `must`. */
bool row_cursor_apply(struct row_cursor *cursor, const struct change *change, bool must);

/* Puts the same row in a place of less waste. Nobody can tell, so there is nothing to log. */
void row_cursor_move(struct row_cursor *cursor);

/* The two halves of a PUT, for a transaction: build a row that no index holds, and later put it in the key's
 * place. Installing NULL deletes. */
struct row *row_cursor_build(struct row_cursor *cursor, const struct change *put, bool must);
void row_cursor_install(struct row_cursor *cursor, struct row *row);
