/* A stream's entries: a tree of chunks, each of which weighs as many entries as it holds. No chunk is empty,
 * and each one's bound is before the next one's base. No change can fail. Only the partition's owner. */
#pragma once

#include "types/rank_tree.h"
#include "types/stream_chunk.h"

struct stream_entries {
    struct rank_tree chunks;
    size_t bytes; /* of the chunks' names and values */
};

void stream_entries_init(struct stream_entries *entries, struct arena *arena);

static inline uint64_t stream_entries_count(const struct stream_entries *entries)
{
    return entries->chunks.weight;
}

uint64_t stream_entries_count_from(struct stream_entries *entries, struct stream_id first);

/* An entry that they give holds until the entries change. */
bool stream_entries_find(struct stream_entries *entries, struct stream_id id, struct stream_entry *entry);
bool stream_entries_first(struct stream_entries *entries, struct stream_entry *entry);
bool stream_entries_last(struct stream_entries *entries, struct stream_entry *entry);

/* To the first chunk whose bound is not before that id. */
bool stream_entries_seek_chunk(struct stream_entries *entries, struct stream_id id,
                               struct rank_cursor *cursor);

/* Both ends are included. */
struct stream_range {
    struct stream_id first, last;
};

/* It holds until the entries change. */
struct stream_walk {
    struct stream_range range;
    bool is_reversed;
    struct rank_cursor cursor;
    struct stream_chunk_reader reader;
    unsigned start_count; /* when reversed: where the chunk's entries lie that are still to come */
    const uint8_t *starts[STREAM_CHUNK_ENTRIES_MAX];
};

void stream_walk_start(struct stream_walk *walk, struct stream_entries *entries, struct stream_range range,
                       bool is_reversed);
/* Not after it has returned false. */
bool stream_walk_next(struct stream_walk *walk, struct stream_entry *entry);

/* What XTRIM asks for. */
struct stream_trim {
    bool is_by_id;
    bool is_by_chunks; /* only whole ones go */
    uint64_t length_max;
    struct stream_id id_min;
    uint64_t removed_max; /* 0 for any number */
};

/* How many entries that would remove. They are those up to `through`. */
uint64_t stream_entries_plan_trim(struct stream_entries *entries, const struct stream_trim *trim,
                                  struct stream_id *through);

/* These two replace entries of the same ids, and are quick for ids that are after all others. */
void stream_entries_put(struct stream_entries *entries, const struct stream_entry *entry);
void stream_entries_put_chunk(struct stream_entries *entries, struct stream_id base, struct bytes chunk);
void stream_entries_remove(struct stream_entries *entries, struct stream_id id);
void stream_entries_remove_through(struct stream_entries *entries, struct stream_id id);
