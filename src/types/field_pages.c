#include "types/field_pages.h"

#include "base/require.h"
#include "store/row_cursor.h"
#include "types/field_page.h"
#include "types/rank_tree.h"

/* A sparse page joins a neighbour, unless a few insertions would split them again. */
enum { SPARSE_COUNT_MAX = FIELD_PAGE_SLOTS / 4, JOINED_COUNT_MAX = FIELD_PAGE_SLOTS * 3 / 4 };
enum { FREE_SLICE_BLOCKS = 256, COMPACT_SLICE_PAGES = 4 };
/* A slice counts this much more for each field, which bounds its time over small ones. */
enum { BYTES_FOR_A_VISIT = 64 };

struct field_pages {
    struct rank_tree tree; /* it always has a page at position 0 */
    const struct key_hasher *hasher;
    size_t bytes; /* of all names and values */
    uint8_t kind; /* of the row that has it */
};

static size_t bytes_in(struct field field)
{
    return field.name.length + field.value.length;
}

static uint64_t count_in(const struct row *block)
{
    return field_page_in(block)->count;
}

static struct field_page *page_at(const struct rank_cursor *cursor)
{
    return field_page_in(rank_cursor_entry(cursor).part);
}

static struct field_page *seek(struct rank_cursor *cursor, struct field_pages *pages, uint64_t position)
{
    rank_cursor_seek(cursor, &pages->tree, position + 1, bytes_of(NULL, 0));
    rank_cursor_previous(cursor);
    __builtin_prefetch(&page_at(cursor)->offsets[FIELD_PAGE_SLOTS]);
    return page_at(cursor);
}

static void find_positions(const struct field_pages *pages, const struct field_page *page,
                           uint64_t positions[static FIELD_PAGE_SLOTS])
{
    for (unsigned slot = 0; slot < page->count; slot++)
        positions[slot] = key_hash_position(key_hash(pages->hasher, field_page_field(page, slot).name));
}

static bool find(void *body, struct bytes name, struct bytes *value)
{
    struct field_pages *pages = body;
    uint64_t hash = key_hash(pages->hasher, name);
    struct rank_cursor cursor;
    const struct field_page *page = seek(&cursor, pages, key_hash_position(hash));
    unsigned slot;
    if (!field_page_find(page, key_hash_tag(hash), name, &slot))
        return false;
    *value = field_page_field(page, slot).value;
    return true;
}

static struct field field_at(void *body, size_t rank)
{
    struct rank_cursor cursor;
    uint64_t slot;
    rank_cursor_seek_rank(&cursor, &((struct field_pages *)body)->tree, rank, &slot);
    return field_page_field(page_at(&cursor), (unsigned)slot);
}

/* At the mean of its positions. Both halves get a field unless all of those are equal, which nobody can bring
 * about without the hash's secret. */
OFF_PATH static void split(struct field_pages *pages, struct rank_cursor *cursor)
{
    struct rank_entry old = rank_cursor_entry(cursor);
    const struct field_page *page = field_page_in(old.part);
    uint64_t positions[FIELD_PAGE_SLOTS] = {0}, sum = 0;
    find_positions(pages, page, positions);
    for (unsigned slot = 0; slot < FIELD_PAGE_SLOTS; slot++)
        sum += positions[slot];
    uint64_t border = sum / FIELD_PAGE_SLOTS + 1;
    size_t sizes[2] = {0};
    for (unsigned slot = 0; slot < FIELD_PAGE_SLOTS; slot++)
        sizes[positions[slot] >= border] += field_page_entry(page, slot).length;
    require(sizes[1] > 0);

    struct arena *arena = pages->tree.arena;
    struct row *halves[] = {field_page_create(arena, sizes[0]), field_page_create(arena, sizes[1])};
    for (unsigned slot = 0; slot < FIELD_PAGE_SLOTS; slot++)
        field_page_add_from(field_page_in(halves[positions[slot] >= border]), page, slot);
    rank_cursor_replace(cursor, (struct rank_entry){old.number, halves[0]});
    rank_cursor_next(cursor);
    rank_cursor_insert(cursor, (struct rank_entry){border, halves[1]});
    arena_free(arena, old.part, row_size(old.part));
}

/* Gives the cursor's page all that the next one has, if that fits well. */
static bool join_with_next(struct rank_cursor cursor)
{
    struct rank_cursor next = cursor;
    if (!rank_cursor_next(&next))
        return false;
    struct rank_entry left = rank_cursor_entry(&cursor), right = rank_cursor_entry(&next);
    const struct field_page *page = page_at(&cursor), *other = page_at(&next);
    if (page->count > 0 && other->count > 0 && page->count + other->count > JOINED_COUNT_MAX)
        return false;
    struct arena *arena = cursor.tree->arena;
    left.part =
        field_page_resize(arena, left.part, field_page_entry_bytes(page) + field_page_entry_bytes(other));
    for (unsigned slot = 0; slot < other->count; slot++)
        field_page_add_from(field_page_in(left.part), other, slot);
    /* This moves no entry, so the other cursor still holds. */
    rank_cursor_replace(&cursor, left);
    rank_cursor_remove(&next);
    arena_free(arena, right.part, row_size(right.part));
    return true;
}

/* After a change to the cursor's page: sizes it for its entries and that many more bytes. */
static struct rank_entry fit(const struct rank_cursor *cursor, size_t added_bytes)
{
    struct rank_entry entry = rank_cursor_entry(cursor);
    entry.part = field_page_resize(cursor->tree->arena, entry.part,
                                   field_page_entry_bytes(page_at(cursor)) + added_bytes);
    return entry;
}

static void take_out(struct field_pages *pages, struct field_page *page, unsigned slot)
{
    struct row *row = field_page_row(page, slot);
    pages->bytes -= bytes_in(field_page_field(page, slot));
    field_page_remove(page, slot);
    if (row)
        arena_free(pages->tree.arena, row, row_size(row));
}

static void delete_field(struct field_pages *pages, struct rank_cursor *cursor, unsigned slot)
{
    take_out(pages, page_at(cursor), slot);
    rank_cursor_replace(cursor, fit(cursor, 0));
    if (page_at(cursor)->count <= SPARSE_COUNT_MAX && !join_with_next(*cursor) &&
        rank_cursor_previous(cursor))
        join_with_next(*cursor);
}

/* What takes no more than the field that it replaces is never refused. */
static bool make_room(struct partition *partition, struct field field, const struct field *old)
{
    return (old && bytes_in(field) <= bytes_in(*old)) ||
           partition_make_room(partition, field_page_entry_size(field));
}

HOT_LOOP bool field_pages_amend(void *body, struct partition *partition, const struct change *change,
                                bool must)
{
    struct field_pages *pages = body;
    struct field field = {change->part, change->value};
    uint64_t hash = key_hash(pages->hasher, field.name);
    struct rank_cursor cursor;
    struct field_page *page = seek(&cursor, pages, key_hash_position(hash));
    unsigned slot;
    bool is_there = field_page_find(page, key_hash_tag(hash), field.name, &slot);
    if (change->type == CHANGE_DELETE_PART) {
        if (is_there)
            delete_field(pages, &cursor, slot);
        return true;
    }

    struct field old = is_there ? field_page_field(page, slot) : field;
    if (is_there && old.value.length == field.value.length) {
        bytes_copy((uint8_t *)old.value.data, field.value);
        return true;
    }
    struct row *row = NULL;
    if (field_page_needs_row(field)) {
        row = row_cursor_build_part(partition, field.name, field.value,
                                    is_there ? field_page_row(page, slot) : NULL, must);
        if (!row)
            return false;
    } else if (!must && !make_room(partition, field, is_there ? &old : NULL)) {
        return false;
    }

    if (is_there) {
        take_out(pages, page, slot);
    } else if (page->count == FIELD_PAGE_SLOTS) {
        split(pages, &cursor);
        seek(&cursor, pages, key_hash_position(hash));
    }
    struct rank_entry entry = fit(&cursor, field_page_entry_size(field));
    field_page_add(field_page_in(entry.part), key_hash_tag(hash), field, row);
    rank_cursor_replace(&cursor, entry);
    pages->bytes += bytes_in(field);
    return true;
}

struct slice {
    uint64_t from, until; /* the positions that are left */
    int64_t bytes_left;
    field_visitor *visit;
    void *context;
};

static void visit_slot(struct slice *slice, const struct field_page *page, unsigned slot)
{
    struct field field = field_page_field(page, slot);
    slice->bytes_left -= (int64_t)(BYTES_FOR_A_VISIT + bytes_in(field));
    slice->visit(slice->context, field);
}

/* For a page in which the slice may begin or end: it takes the fields below `end` by their positions. */
static void visit_in_order(const struct field_pages *pages, const struct field_page *page, uint64_t end,
                           struct slice *slice)
{
    uint64_t positions[FIELD_PAGE_SLOTS];
    find_positions(pages, page, positions);
    while (slice->from < end && slice->bytes_left > 0) {
        uint64_t lowest = end - 1;
        for (unsigned slot = 0; slot < page->count; slot++)
            if (positions[slot] >= slice->from)
                lowest = MIN(lowest, positions[slot]);
        for (unsigned slot = 0; slot < page->count; slot++)
            if (positions[slot] == lowest)
                visit_slot(slice, page, slot);
        slice->from = lowest + 1;
    }
}

static uint64_t run_slice(struct field_pages *pages, struct slice slice)
{
    struct rank_cursor cursor;
    for (seek(&cursor, pages, slice.from); slice.from < slice.until && slice.bytes_left > 0;) {
        const struct field_page *page = page_at(&cursor);
        uint64_t start = rank_cursor_entry(&cursor).number, end = HASH_INDEX_END;
        if (rank_cursor_next(&cursor)) {
            end = rank_cursor_entry(&cursor).number;
            __builtin_prefetch(page_at(&cursor));
        }
        if (start < slice.from || end > slice.until || page->may_point) {
            visit_in_order(pages, page, MIN(end, slice.until), &slice);
        } else {
            for (unsigned slot = 0; slot < page->count; slot++)
                visit_slot(&slice, page, slot);
            slice.from = end;
        }
    }
    return slice.from < slice.until ? slice.from : ROW_SLICES_END;
}

static uint64_t visit_slice(void *body, uint64_t position, uint64_t until, field_visitor *visit,
                            void *context)
{
    return run_slice(body, (struct slice){position, until, FIELD_VISIT_SLICE_BYTES, visit, context});
}

const struct large_form FIELD_PAGES = {find, field_at, visit_slice};

uint64_t field_pages_copy_slice(void *body, uint64_t position, size_t bytes, part_visitor *visit,
                                void *context)
{
    struct field_copy copy = {((struct field_pages *)body)->kind, visit, context};
    return run_slice(body, (struct slice){position, HASH_INDEX_END, (int64_t)MAX(MIN(bytes, INT64_MAX), 1),
                                          field_copy, &copy});
}

void *field_pages_create(struct partition *partition, uint8_t kind)
{
    struct arena *arena = &partition->arena;
    struct field_pages *pages = arena_allocate_always(arena, sizeof *pages);
    *pages = (struct field_pages){{arena, .weigh = count_in}, &partition->store->hasher, .kind = kind};
    struct rank_cursor cursor;
    rank_cursor_end(&cursor, &pages->tree);
    rank_cursor_insert(&cursor, (struct rank_entry){0, field_page_create(arena, 0)});
    return pages;
}

struct body_size field_pages_measure(const void *body)
{
    const struct field_pages *pages = body;
    return (struct body_size){pages->tree.weight, pages->bytes};
}

static struct row *compact_block(void *arena, struct row *block)
{
    return arena_compact(arena, block, row_size(block));
}

uint64_t field_pages_compact_slice(void **body, uint64_t position)
{
    struct field_pages *pages = *body;
    if (position == 0)
        *body = pages = arena_compact(pages->tree.arena, pages, sizeof *pages);
    if (position >= RANK_TREE_NODE_POSITIONS)
        return rank_tree_compact_nodes_slice(&pages->tree, position);
    struct rank_cursor cursor;
    seek(&cursor, pages, position);
    for (int i = 0; i < COMPACT_SLICE_PAGES; i++) {
        struct rank_entry entry = rank_cursor_entry(&cursor);
        entry.part = field_page_move(entry.part, compact_block, pages->tree.arena);
        rank_cursor_replace(&cursor, entry);
        if (!rank_cursor_next(&cursor))
            return RANK_TREE_NODE_POSITIONS;
    }
    return rank_cursor_entry(&cursor).number;
}

/* A page at a time, since each may have many rows. */
uint64_t field_pages_free_slice(void *body, uint64_t position)
{
    struct field_pages *pages = body;
    struct rank_cursor cursor;
    for (size_t freed = 0; rank_cursor_last(&cursor, &pages->tree);) {
        if (freed >= FREE_SLICE_BLOCKS)
            return position;
        struct row *block = rank_cursor_entry(&cursor).part;
        rank_cursor_remove(&cursor);
        freed += field_page_free(pages->tree.arena, block);
    }
    arena_free(pages->tree.arena, pages, sizeof *pages);
    return ROW_SLICES_END;
}

struct hand_over {
    struct arena *giver, *taker;
};

static struct row *hand_block_over(void *context, struct row *block)
{
    const struct hand_over *move = context;
    return arena_hand_over(move->giver, move->taker, block, row_size(block));
}

static struct row *hand_page_over(void *move, struct row *block)
{
    return field_page_move(block, hand_block_over, move);
}

void *field_pages_hand_over(void *body, struct partition *taker)
{
    struct hand_over move = {((struct field_pages *)body)->tree.arena, &taker->arena};
    struct field_pages *pages = arena_hand_over(move.giver, move.taker, body, sizeof *pages);
    rank_tree_hand_over(&pages->tree, move.taker, hand_page_over, &move);
    return pages;
}
