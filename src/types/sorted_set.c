#include "types/sorted_set.h"

#include "base/progress.h"
#include "store/row_cursor.h"
#include "types/field_index.h"

/* A row's header and rounding, and its shares of the index and of the tree. */
enum { MEMBER_OVERHEAD_BYTES = 16 + 16 + 24 };

struct large_sorted_set {
    struct field_index index; /* first, since its functions take the body for one */
    struct rank_tree order;   /* of the same rows */
};

static struct rank_tree *order_of(const struct row *row)
{
    return &((struct large_sorted_set *)row_body(row))->order;
}

size_t sorted_set_count_before(const struct row *row, struct score_point point)
{
    if (!row || !row->is_large)
        return row ? score_pack_count_before(row_value(row), point) : 0;
    struct rank_cursor cursor;
    rank_cursor_seek(&cursor, order_of(row), point.number, point.member);
    return rank_cursor_rank(&cursor);
}

void sorted_reader_seek(struct sorted_reader *reader, const struct row *row, size_t rank)
{
    reader->pack = row->is_large ? NULL : row_value(row).data;
    reader->rank = 0;
    reader->offsets[0] = SCORE_PACK_FIRST_OFFSET;
    if (row->is_large)
        rank_cursor_seek_rank(&reader->cursor, order_of(row), rank, NULL);
    while (reader->pack && reader->rank < rank)
        sorted_reader_step(reader, false);
}

void sorted_reader_prefetch(const struct sorted_reader *reader, size_t count, bool is_backward)
{
    if (reader->pack)
        return;
    struct rank_cursor ahead = reader->cursor;
    while (count-- > 0 && (is_backward ? rank_cursor_previous(&ahead) : rank_cursor_next(&ahead)))
        __builtin_prefetch(rank_cursor_entry(&ahead).part);
}

static struct field member_at(void *body, size_t rank)
{
    struct rank_cursor cursor;
    rank_cursor_seek_rank(&cursor, &((struct large_sorted_set *)body)->order, rank, NULL);
    return field_of_row(rank_cursor_entry(&cursor).part);
}

const struct large_form LARGE_SORTED_SET = {field_index_find, member_at, field_index_visit_slice};

static bool is_valid(const struct change *change)
{
    if (change->type == CHANGE_PUT)
        return SCORE_PACK.is_valid(change->value);
    if (change->type == CHANGE_DELETE_RANGE)
        return change->value.length >= sizeof(uint64_t);
    return change->number == 0 && (change->type == CHANGE_PUT_PART
                                       ? score_is_valid(change->value)
                                       : change->type == CHANGE_DELETE_PART && change->value.length == 0);
}

static struct rank_entry seek_member(struct rank_cursor *cursor, struct large_sorted_set *large,
                                     struct row *member)
{
    struct rank_entry entry = {score_number(score_read(row_value(member))), member};
    rank_cursor_seek(cursor, &large->order, entry.number, row_key(member));
    return entry;
}

static bool amend_large(struct row_cursor *cursor, const struct change *change, bool must)
{
    struct large_sorted_set *large = row_body(cursor->row);
    struct field_swap swap;
    struct rank_cursor place;
    if (!field_index_amend(&large->index, cursor->partition, change, must, &swap))
        return false;
    if (swap.removed) {
        seek_member(&place, large, swap.removed);
        rank_cursor_remove(&place);
        field_index_release(&large->index, swap.removed);
    }
    if (swap.added)
        rank_cursor_insert(&place, seek_member(&place, large, swap.added));
    return true;
}

static void delete_from_large(struct row_cursor *cursor, struct score_point first, struct score_point last)
{
    struct large_sorted_set *large = row_body(cursor->row);
    struct rank_cursor place;
    for (bool has_more = rank_cursor_seek(&place, &large->order, first.number, first.member); has_more;
         progress_show()) {
        struct rank_entry entry = rank_cursor_entry(&place);
        struct change deletion = {.type = CHANGE_DELETE_PART, .part = row_key(entry.part)};
        if (score_point_is_before(last, (struct score_point){entry.number, deletion.part}))
            return;
        struct field_swap swap;
        has_more = rank_cursor_remove(&place);
        field_index_amend(&large->index, cursor->partition, &deletion, true, &swap);
        field_index_release(&large->index, swap.removed);
    }
}

static void delete_range(struct row_cursor *cursor, const struct change *change)
{
    uint64_t number;
    memcpy(&number, change->value.data, sizeof number);
    struct score_point first = {change->number, change->part};
    struct score_point last = {
        le64toh(number), bytes_of(change->value.data + sizeof number, change->value.length - sizeof number)};
    if (cursor->row->is_large) {
        delete_from_large(cursor, first, last);
        return;
    }
    uint8_t pack[FIELD_PACK_BYTES_MAX];
    size_t size = score_pack_without_range(row_value(cursor->row), first, last, pack);
    if (size > 0)
        row_cursor_set_value(cursor, bytes_of(pack, size), true);
    else
        row_cursor_make_large(cursor);
}

static bool amend(struct row_cursor *cursor, const struct change *change, bool must)
{
    if (change->type != CHANGE_DELETE_RANGE)
        return cursor->row->is_large ? amend_large(cursor, change, must)
                                     : hash_amend_pack(cursor, change, must);
    delete_range(cursor, change);
    return true;
}

static void *create_body(struct partition *partition)
{
    struct large_sorted_set *large = arena_allocate_always(&partition->arena, sizeof *large);
    field_index_init(&large->index, partition);
    large->order = (struct rank_tree){.arena = &partition->arena};
    return large;
}

/* The tree's entry is found while the old row can still be read. */
static void compact_member(void *body, struct hash_place place, struct row *member)
{
    struct large_sorted_set *large = body;
    if (!arena_is_stranded(member, row_size(member)))
        return;
    struct rank_cursor cursor;
    struct rank_entry entry = seek_member(&cursor, large, member);
    entry.part = arena_compact(large->order.arena, member, row_size(member));
    rank_cursor_replace(&cursor, entry);
    hash_index_replace(place, entry.part);
}

static uint64_t compact_slice(void **body, uint64_t position)
{
    struct large_sorted_set *large = *body;
    if (position == 0)
        *body = large = arena_compact(large->order.arena, large, sizeof *large);
    if (position >= RANK_TREE_NODE_POSITIONS)
        return rank_tree_compact_nodes_slice(&large->order, position);
    position = field_index_compact_slice(&large->index, position, compact_member, large);
    return position == ROW_SLICES_END ? RANK_TREE_NODE_POSITIONS : position;
}

static uint64_t free_slice(void *body, uint64_t position)
{
    struct large_sorted_set *large = body;
    if (rank_tree_free_slice(&large->order, rank_part_leave, NULL))
        return position;
    position = field_index_free_slice(&large->index, position);
    if (position == ROW_SLICES_END)
        arena_free(large->order.arena, large, sizeof *large);
    return position;
}

static void *hand_over(void *body, struct partition *taker)
{
    struct large_sorted_set *from = body, *to = create_body(taker);
    struct field_hand_over move = {&from->index, &to->index};
    field_index_begin_hand_over(&move);
    to->order = from->order;
    rank_tree_hand_over(&to->order, &taker->arena, field_index_hand_row_over, &move);
    hash_index_destroy(&from->index.rows);
    arena_free(from->order.arena, from, sizeof *from);
    return to;
}

const struct row_type SORTED_SET_TYPE = {.name = "zset",
                                         .is_shareable = true,
                                         .is_valid = is_valid,
                                         .amend = amend,
                                         .part_overhead_bytes = MEMBER_OVERHEAD_BYTES,
                                         .create_body = create_body,
                                         .measure = field_index_measure,
                                         .copy_slice = field_index_copy_slice,
                                         .compact_slice = compact_slice,
                                         .free_slice = free_slice,
                                         .hand_over = hand_over};
