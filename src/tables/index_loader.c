#include "tables/index_loader.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/merge_heap.h"

enum { PIECE_ENTRIES = 31, RUN_ENTRIES = 128 * PIECE_ENTRIES, SLICE_BUCKETS = 256, SLICE_ENTRIES = 1024 };
enum { ROWS_PREFETCHED = 16 };

/* A run is a list of these. One is as large as a leaf, which can then take its place. */
struct piece {
    struct piece *next;
    int count, taken;
    struct ordered_entry entries[PIECE_ENTRIES];
};

struct index_loader {
    struct ordered_index *tree;
    struct hash_index *rows;
    uint64_t position;      /* the rows before it are gathered, or in a run */
    struct merge_heap runs; /* the first piece of each */
    size_t gathered_count;
    struct ordered_entry *gathered; /* room for a run, or for all rows */
};

struct index_loader *index_loader_create(struct ordered_index *tree, struct hash_index *rows)
{
    size_t row_count = counter_get(&rows->count);
    struct index_loader *loader = memory_need(sizeof *loader);
    *loader = (struct index_loader){
        .tree = tree,
        .rows = rows,
        .runs.streams = memory_need((row_count / RUN_ENTRIES + 1) * sizeof(void *)),
        .gathered = memory_need(MIN(row_count + 1, RUN_ENTRIES) * sizeof(struct ordered_entry))};
    return loader;
}

static int compare_entries(const void *a, const void *b, void *order)
{
    return ordered_entry_compare(order, a, b);
}

static void abbreviate_all(const struct sort_order *order, struct ordered_entry *entries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(entries[MIN(i + ROWS_PREFETCHED, count - 1)].row);
        struct sort_point point;
        sort_point_of_row(&point, order, entries[i].row);
        entries[i].abbreviation = point.abbreviation;
    }
}

static void make_run(struct index_loader *loader)
{
    size_t count = loader->gathered_count;
    abbreviate_all(&loader->tree->order, loader->gathered, count);
    qsort_r(loader->gathered, count, sizeof *loader->gathered, compare_entries, &loader->tree->order);
    struct piece *first = NULL, **link = &first;
    for (size_t done = 0; done < count; done += PIECE_ENTRIES) {
        struct piece *piece = *link = arena_allocate_always(loader->tree->arena, sizeof *piece);
        *piece = (struct piece){.count = (int)MIN(count - done, PIECE_ENTRIES)};
        memcpy(piece->entries, &loader->gathered[done], (size_t)piece->count * sizeof *piece->entries);
        link = &piece->next;
    }
    if (first)
        loader->runs.streams[loader->runs.count++] = first;
    loader->gathered_count = 0;
}

static bool gather(void *context, struct row *row)
{
    struct index_loader *loader = context;
    loader->gathered[loader->gathered_count++].row = row;
    if (loader->gathered_count == RUN_ENTRIES)
        make_run(loader);
    return false;
}

static bool comes_first(const void *order, const void *a, const void *b)
{
    const struct piece *left = a, *right = b;
    return ordered_entry_compare(order, &left->entries[left->taken], &right->entries[right->taken]) < 0;
}

/* Returns the next of its run. */
static struct piece *free_piece(const struct index_loader *loader, struct piece *piece)
{
    struct piece *next = piece->next;
    arena_free(loader->tree->arena, piece, sizeof *piece);
    return next;
}

static void merge_some(struct index_loader *loader)
{
    struct merge_heap *runs = &loader->runs;
    for (int i = 0; i < SLICE_ENTRIES && runs->count > 0; i++) {
        struct piece *piece = runs->streams[0];
        ordered_index_append(loader->tree, piece->entries[piece->taken++]);
        if (piece->taken == piece->count)
            runs->streams[0] = free_piece(loader, piece);
        merge_heap_update(runs, !runs->streams[0], comes_first, &loader->tree->order);
    }
}

bool index_loader_run_slice(struct index_loader *loader)
{
    if (loader->position == HASH_INDEX_END) {
        merge_some(loader);
        return loader->runs.count > 0;
    }
    loader->position =
        hash_index_walk(loader->rows, loader->position, HASH_INDEX_END, SLICE_BUCKETS, gather, loader);
    if (loader->position == HASH_INDEX_END) {
        make_run(loader);
        merge_heap_order(&loader->runs, comes_first, &loader->tree->order);
    }
    return true;
}

void index_loader_destroy(struct index_loader *loader)
{
    for (size_t i = 0; i < loader->runs.count; i++)
        for (struct piece *piece = loader->runs.streams[i]; piece;)
            piece = free_piece(loader, piece);
    free(loader->runs.streams);
    free(loader->gathered);
    free(loader);
}
