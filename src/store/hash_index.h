/* Rows by key. A bucket is one cache line: seven one-byte tags and seven rows, so a lookup nearly always
 * costs one miss for the bucket and one for the row. A full bucket turns its last slot into a link to
 * another.
 *
 * The top bits of a key's position pick the bucket, so buckets are in the order of positions at every size:
 *
 *   position   0 ................. moved ................. 2^32
 *   old table                      [ 2 ][ 3 ]
 *   new table  [0][1][2][3]
 *
 * That gives resizing without a pause (a watermark sweeps across, and a lookup still reads one bucket), and
 * cursors that survive it (a cursor is a position, and meets each row once).
 *
 * An address takes 48 bits, so a slot has 16 more for a *mark* of its row (usage.h). Eviction can thus judge
 * rows without fetching them. A mark starts as 0, and stays when the row is replaced.
 *
 * Only the partition's owner changes it. Query threads may call the const functions beside it, under RCU: a
 * row that they find is current, but they may miss one that is being moved. */
#pragma once

#include "store/arena.h"
#include "store/key_hash.h"
#include "store/row.h"

/* One past the last position. */
#define HASH_INDEX_END (UINT64_C(1) << 32)

struct hash_bucket;
struct hash_table;

struct hash_index {
    _Atomic(struct hash_table *) table;
    struct counter count;
    struct counter *tally; /* if set, a sum of counts that includes this one */
    struct arena *arena;
    const struct key_hasher *hasher;
};

/* Where a row stands. It holds until the next insertion, removal or resize step. */
struct hash_place {
    struct hash_bucket *bucket;
    unsigned slot;
};

void hash_index_init(struct hash_index *index, struct arena *arena, const struct key_hasher *hasher);
/* One that takes no memory, and must stay empty. It needs no destroy. */
void hash_index_init_blank(struct hash_index *index);
/* Frees the index, but not its rows. */
void hash_index_destroy(struct hash_index *index);
/* Moves every row to `taker`, which needs no init, in one step. */
void hash_index_hand_over(struct hash_index *index, struct hash_index *taker);
/* For two of one arena. */
void hash_index_swap(struct hash_index *one, struct hash_index *other);

void hash_index_prefetch_bucket(const struct hash_index *index, uint64_t hash);
void hash_index_prefetch_row(const struct hash_index *index, uint64_t hash);
/* For a row whose first cache line has been prefetched, since that holds its size. Only the partition's
 * owner. */
void hash_index_prefetch_whole_row(const struct hash_index *index, uint64_t hash);
/* The row with that hash, about 98 times in 100; or else another, or NULL. Only the partition's owner. */
const struct row *hash_index_guess(const struct hash_index *index, uint64_t hash);
struct row *hash_index_find(const struct hash_index *index, uint64_t hash, struct bytes key,
                            struct hash_place *place);

/* These can't fail. The key must be absent for an insertion. */
struct hash_place hash_index_insert(struct hash_index *index, uint64_t hash, struct row *row);
void hash_index_replace(struct hash_place place, struct row *row);
void hash_index_remove(struct hash_index *index, uint64_t hash, struct hash_place place);

uint16_t hash_place_mark(struct hash_place place);
void hash_place_set_mark(struct hash_place place, uint16_t mark);
/* For a query thread. It does nothing if the place no longer holds that row with the old mark. */
void hash_place_offer_mark(struct hash_place place, const struct row *row, uint16_t old_mark, uint16_t mark);

/* Insertions and removals move a resize on by themselves; this step lets idle time finish one, or begin to
 * shrink. False if there was nothing to do. */
bool hash_index_tidy(struct hash_index *index);
/* Without the linked buckets. Only the partition's owner. */
size_t hash_index_bytes(const struct hash_index *index);

/* Sizes an empty index for that many rows. No removal shrinks it before hash_index_tidy() has run. */
void hash_index_reserve(struct hash_index *index, size_t row_count);

/* It returns true to take the row out of the index, and then owns the row. It must not change the index. */
typedef bool hash_visitor(void *context, struct row *row);

/* Visits the rows whose positions are from `from` up to `until`, with their memory prefetched. It stops after
 * at most `bucket_limit` buckets, of about four rows each, and returns the position to go on from. */
uint64_t hash_index_walk(struct hash_index *index, uint64_t from, uint64_t until, size_t bucket_limit,
                         hash_visitor *visit, void *context);

/* The same for a slice of about `bytes`, in an index whose rows take at most `total_bytes`. If rows may be
 * large, it walks only as much of a bucket as holds about one. */
uint64_t hash_index_walk_bytes(struct hash_index *index, uint64_t from, uint64_t until, size_t total_bytes,
                               size_t bytes, hash_visitor *visit, void *context);

enum { HASH_MARK_SHIFT = 48, HASH_GATHERED_MAX = 256 };

/* A row and its mark, as a slot holds them. */
struct marked_row {
    uintptr_t bits;
};

static inline struct row *marked_row_address(struct marked_row marked)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address shares its word with the mark
    return (struct row *)(marked.bits & ((UINT64_C(1) << HASH_MARK_SHIFT) - 1));
}

static inline uint16_t marked_row_mark(struct marked_row marked)
{
    return (uint16_t)(marked.bits >> HASH_MARK_SHIFT);
}

/* Lists the rows of some buckets that start from `*position` up to `until`, and moves that on. It reads no
 * row, and may leave out the end of a very long chain. Returns how many. */
size_t hash_index_gather(const struct hash_index *index, uint64_t *position, uint64_t until,
                         struct marked_row rows[static HASH_GATHERED_MAX]);

/* It may put a copy of the row in its place, with hash_index_replace(), and must change nothing else. */
typedef void hash_mover(void *context, struct hash_place place, struct row *row);

/* One slice of compaction, from position 0 on. It moves the index's own memory where that is stranded, and
 * shows each row to `move`. Returns the position to go on from. */
uint64_t hash_index_compact(struct hash_index *index, uint64_t from, hash_mover *move, void *context);
