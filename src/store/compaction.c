#include "store/compaction.h"

#include "store/heap.h"
#include "store/row_cursor.h"

enum { SEARCH_SLICE_BUCKETS = 16, IDLE_CACHE_WASTE_SHARE = 16 };
/* Once the node's pages exceed DataMemory by a sixteenth, writers compact too: one slice for so many bytes of
 * new pages. */
enum { URGENT_EXCESS_SHARE = 16, BYTES_FOR_A_SLICE = 2048, URGENT_SLICES_MAX = 1024 };

/* A large row's rank is its hash without the last bit, so that there is one after each. Ranks are in the
 * order of positions, and tell apart the rows that share one. */
enum { RANK_BITS_BELOW_POSITION = 31 };
#define NO_RANK UINT64_MAX

static void move_row(void *context, struct hash_place place, struct row *row)
{
    struct row_cursor *cursor = context;
    cursor->partition->compaction.has_met_large_row |= row->is_large;
    if (!arena_is_stranded(row, row_size(row)))
        return;
    cursor->hash = key_hash(cursor->fragment->rows.hasher, row_key(row));
    cursor->row = row;
    cursor->place = place;
    row_cursor_relocate(cursor);
}

/* Each stage's slice returns false after the last one. */
static bool compact_rows(struct partition *partition, struct fragment *fragment)
{
    struct compaction *compaction = &partition->compaction;
    struct row_cursor cursor = {.partition = partition, .fragment = fragment};
    compaction->position = hash_index_compact(&fragment->rows, compaction->position, move_row, &cursor);
    return compaction->position < HASH_INDEX_END;
}

/* For the first large row from a rank on. */
struct search {
    const struct key_hasher *hasher;
    uint64_t from_rank, rank;
    struct row *row;
};

static bool consider(void *context, struct row *row)
{
    struct search *search = context;
    uint64_t rank = row->is_large ? key_hash(search->hasher, row_key(row)) >> 1 : NO_RANK;
    if (rank >= search->from_rank && rank < search->rank) {
        search->rank = rank;
        search->row = row;
    }
    return false;
}

/* The row is looked up anew each time. If another has taken its key, the position is safe on that too. */
static bool compact_bodies(struct partition *partition, struct fragment *fragment)
{
    struct compaction *compaction = &partition->compaction;
    if (!compaction->has_met_large_row)
        return false;
    struct search search = {fragment->rows.hasher, compaction->position, NO_RANK, NULL};
    uint64_t from = search.from_rank >> RANK_BITS_BELOW_POSITION;
    for (int i = 0; i < SEARCH_SLICE_BUCKETS && !search.row; i++)
        from = hash_index_walk(&fragment->rows, from, HASH_INDEX_END, 1, consider, &search);
    if (search.rank != search.from_rank)
        compaction->body_position = 0;
    if (!search.row) {
        compaction->position = from << RANK_BITS_BELOW_POSITION;
        return from < HASH_INDEX_END;
    }

    void *body = row_body(search.row);
    uint64_t next =
        partition->store->types[search.row->kind]->compact_slice(&body, compaction->body_position);
    row_set_body(search.row, body);
    compaction->position = search.rank + (next == ROW_SLICES_END);
    compaction->body_position = next == ROW_SLICES_END ? 0 : next;
    return true;
}

static bool compact_indexes(struct partition *partition, struct fragment *fragment)
{
    return fragment->compact_slice && fragment->compact_slice(fragment, &partition->compaction.position);
}

/* False once the fragment is done. */
static bool compact_fragment(struct partition *partition, struct fragment *fragment)
{
    static bool (*const STAGES[])(struct partition *,
                                  struct fragment *) = {[COMPACTING_ROWS] = compact_rows,
                                                        [COMPACTING_BODIES] = compact_bodies,
                                                        [COMPACTING_INDEXES] = compact_indexes};
    struct compaction *compaction = &partition->compaction;
    if (STAGES[compaction->stage](partition, fragment))
        return true;
    compaction->position = 0;
    return ++compaction->stage < COUNT_OF(STAGES);
}

/* What one partition could not win back may have been held by the rows of another that shares its heaps. */
static size_t lasting_waste_bytes(const struct partition *partition)
{
    const struct arena *arena = &partition->arena;
    size_t moved_bytes =
        atomic_load(&arena->heaps->moved_bytes) - partition->compaction.moved_by_sharers_bytes;
    return moved_bytes <= arena->tolerated_waste_bytes / 4 ? partition->compaction.lasting_waste_bytes : 0;
}

static void review_huge_pages(struct partition *partition)
{
    struct compaction_watch *watch = &partition->compaction_watch;
    size_t active_bytes = arena_pages(&partition->arena).small_bytes;
    watch->was_growing = active_bytes > watch->reviewed_small_bytes;
    watch->reviewed_small_bytes = active_bytes;
    heap_review_huge_pages(partition->arena.heaps->small_flags, active_bytes, watch->was_growing);
}

static bool begin_if_worthwhile(struct partition *partition)
{
    struct compaction *compaction = &partition->compaction;
    struct arena *arena = &partition->arena;
    size_t waste_bytes = arena_waste_bytes(arena);
    /* Each block in the cache may keep a whole slab alive, of a size that growing values have left behind. */
    if (waste_bytes > MAX(arena_pages(arena).small_bytes / IDLE_CACHE_WASTE_SHARE, MIB))
        arena_flush_cache(arena);
    review_huge_pages(partition);
    size_t lasting_bytes = MIN(lasting_waste_bytes(partition), waste_bytes);
    *compaction =
        (struct compaction){.is_under_way = waste_bytes - lasting_bytes > arena->tolerated_waste_bytes,
                            .waste_bytes_before = waste_bytes,
                            .moved_bytes_before = arena->moved_bytes,
                            .lasting_waste_bytes = lasting_bytes,
                            .moved_by_sharers_bytes = compaction->moved_by_sharers_bytes};
    if (compaction->is_under_way)
        arena_flush_cache(arena);
    return compaction->is_under_way;
}

/* If a pass moved little, the waste that is left can't be won back, and starts no other pass. After one that
 * moved much, or for waste that came meanwhile, another may help. */
static void end(struct partition *partition)
{
    struct compaction *compaction = &partition->compaction;
    struct arena *arena = &partition->arena;
    arena_flush_cache(arena);
    size_t moved_bytes = arena->moved_bytes - compaction->moved_bytes_before;
    size_t moved_by_sharers_bytes = atomic_fetch_add(&arena->heaps->moved_bytes, moved_bytes) + moved_bytes;
    if (moved_bytes <= arena_share_of(arena, arena->tolerated_waste_bytes / 4)) {
        compaction->lasting_waste_bytes = MIN(arena_waste_bytes(arena), compaction->waste_bytes_before);
        compaction->moved_by_sharers_bytes = moved_by_sharers_bytes;
    } else {
        heap_pause_huge_pages(arena->heaps->small_flags);
    }
    compaction->is_under_way = false;
}

bool compaction_run_slice(struct partition *partition)
{
    struct compaction *compaction = &partition->compaction;
    if (!compaction->is_under_way && !begin_if_worthwhile(partition))
        return false;
    struct fragment *fragment = atomic_load(&partition->fragments[compaction->slot]);
    if (fragment && compact_fragment(partition, fragment))
        return true;
    compaction->stage = COMPACTING_ROWS;
    compaction->position = compaction->body_position = 0;
    compaction->has_met_large_row = false;
    if (++compaction->slot >= partition->slot_limit)
        end(partition);
    return compaction->is_under_way;
}

static size_t excess_of(size_t bytes, size_t other_bytes)
{
    return bytes - MIN(bytes, other_bytes);
}

/* The node may take what DataMemory has left, and a sixteenth more, beyond its rows. A pair of heaps gets an
 * even share of that for each of its sharers. */
static size_t allowed_overhead_bytes(const struct partition *partition)
{
    const struct store *store = partition->store;
    size_t room_bytes = excess_of(store->heaps.expected_bytes, quota_used(&store->memory));
    return MAX((room_bytes + store->heaps.expected_bytes / URGENT_EXCESS_SHARE) / store->partition_count *
                   partition->arena.heaps->sharers,
               partition->arena.tolerated_waste_bytes);
}

/* Returns how many bytes of pages were taken since the last look. */
static size_t look_at_pages(struct partition *partition)
{
    struct compaction_watch *watch = &partition->compaction_watch;
    struct arena_pages before = watch->pages, now = watch->pages = arena_pages(&partition->arena);
    /* A value that grows leaves its old pages behind while those in use only rise. */
    size_t released_bytes = partition->arena.released_large_bytes - watch->released_large_bytes;
    watch->released_large_bytes += released_bytes;
    watch->freed_bytes += excess_of(before.small_bytes, now.small_bytes) +
                          MAX(excess_of(before.large_bytes, now.large_bytes), released_bytes);
    return excess_of(now.small_bytes, before.small_bytes) + excess_of(now.large_bytes, before.large_bytes);
}

static size_t new_waste_bytes(struct partition *partition)
{
    return excess_of(arena_waste_bytes_in(&partition->arena, partition->compaction_watch.pages),
                     lasting_waste_bytes(partition));
}

void compaction_keep_up(struct partition *partition)
{
    struct compaction_watch *watch = &partition->compaction_watch;
    size_t taken_bytes = look_at_pages(partition), allowed_bytes = allowed_overhead_bytes(partition);
    if (new_waste_bytes(partition) > allowed_bytes) {
        size_t slices = MIN(howmany(arena_share_of(&partition->arena, taken_bytes), BYTES_FOR_A_SLICE),
                            URGENT_SLICES_MAX);
        while (slices > 0 && compaction_run_slice(partition))
            slices--;
        look_at_pages(partition);
    }
    if (watch->freed_bytes > partition->arena.tolerated_waste_bytes &&
        new_waste_bytes(partition) + watch->freed_bytes > allowed_bytes) {
        arena_purge(&partition->arena);
        watch->freed_bytes = 0;
    }
}
