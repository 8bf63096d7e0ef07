#include "store/compaction.h"

#include "base/require.h"
#include "store/heap.h"
#include "store/row_cursor.h"

enum { SLICE_BUCKETS = 16, SLICE_ROWS_MAX = 16 * SLICE_BUCKETS };

struct stranded_rows {
    size_t count;
    struct row *rows[SLICE_ROWS_MAX];
};

static bool note_if_stranded(void *context, struct row *row)
{
    struct stranded_rows *stranded = context;
    if (stranded->count < SLICE_ROWS_MAX && heap_is_stranded(row))
        stranded->rows[stranded->count++] = row;
    return false;
}

static void compact_some(struct partition *partition, struct fragment *fragment)
{
    struct compaction *compaction = &partition->compaction;
    struct stranded_rows stranded = {0};
    compaction->position = hash_index_walk(&fragment->rows, compaction->position, HASH_INDEX_END,
                                           SLICE_BUCKETS, note_if_stranded, &stranded);
    for (size_t i = 0; i < stranded.count; i++) {
        struct bytes key = row_key(stranded.rows[i]);
        struct row_cursor cursor;
        row_cursor_seek(&cursor, partition, fragment, key_hash(fragment->rows.hasher, key), key);
        require(cursor.row == stranded.rows[i]);
        compaction->moved_bytes += row_size(cursor.row);
        row_cursor_relocate(&cursor);
    }
}

static bool begin_if_worthwhile(struct partition *partition)
{
    struct compaction *compaction = &partition->compaction;
    size_t waste_bytes = arena_waste_bytes(&partition->arena);
    heap_resume_huge_pages_if_dense(partition->arena.small_flags);
    size_t lasting_bytes = MIN(compaction->lasting_waste_bytes, waste_bytes);
    *compaction = (struct compaction){.is_under_way = waste_bytes - lasting_bytes >
                                                      partition->arena.tolerated_waste_bytes,
                                      .lasting_waste_bytes = lasting_bytes};
    return compaction->is_under_way;
}

/* After a pass that found much to move, what is left may be new. */
static void end(struct partition *partition)
{
    struct compaction *compaction = &partition->compaction;
    if (compaction->moved_bytes < partition->arena.tolerated_waste_bytes / 4)
        compaction->lasting_waste_bytes = arena_waste_bytes(&partition->arena);
    else
        heap_pause_huge_pages(partition->arena.small_flags);
    compaction->is_under_way = false;
}

bool compaction_run_slice(struct partition *partition)
{
    struct compaction *compaction = &partition->compaction;
    if (!compaction->is_under_way && !begin_if_worthwhile(partition))
        return false;
    struct fragment *fragment = atomic_load(&partition->fragments[compaction->slot]);
    if (fragment)
        compact_some(partition, fragment);
    if (fragment && compaction->position < HASH_INDEX_END)
        return true;
    compaction->position = 0;
    if (++compaction->slot >= partition->slot_limit)
        end(partition);
    return compaction->is_under_way;
}
