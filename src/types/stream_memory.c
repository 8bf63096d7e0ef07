#include "types/stream_memory.h"

#include "store/partition.h"

/* A stream's trees are numbered: its own, and then those of each group. */
enum { CHUNKS, BOOKMARKS, GROUPS, OWN_TREES };
enum { CONSUMERS, CONSUMERS_BY_SERIAL, PENDING, PENDING_BY_CONSUMER, GROUP_TREES };

/* A compaction's position is a tree's number and a position in it. No tree that fits in memory needs more. */
enum { TREE_POSITION_BITS = 36 };
#define TREE_POSITION_MAX ((UINT64_C(1) << TREE_POSITION_BITS) - 1)

struct move {
    struct arena *giver;
    struct arena *taker; /* NULL for compaction */
    struct stream_group *group;
};

struct tree_to_move {
    struct rank_tree *tree;
    rank_part_handler *move_part; /* NULL for plain parts */
};

static void *move_block(const struct move *move, void *block, size_t size)
{
    return move->taker ? arena_hand_over(move->giver, move->taker, block, size)
                       : arena_compact(move->giver, block, size);
}

static struct row *move_with_head(const struct move *move, struct row *part, size_t head_size)
{
    char *block = move_block(move, (char *)part - head_size, head_size + row_size(part));
    return (struct row *)(void *)(block + head_size);
}

/* For a part that a second tree points to. */
static struct row *move_shared(const struct move *move, struct row *part, size_t head_size,
                               struct rank_tree *by_serial, uint64_t serial)
{
    if (!move->taker && !arena_is_stranded((char *)part - head_size, head_size + row_size(part)))
        return part;
    struct rank_cursor cursor;
    rank_cursor_seek(&cursor, by_serial, serial, row_key(part));
    part = move_with_head(move, part, head_size);
    rank_cursor_replace(&cursor, (struct rank_entry){serial, part});
    return part;
}

static struct row *move_group(void *move, struct row *part)
{
    return move_with_head(move, part, sizeof(struct stream_group));
}

static struct row *move_consumer(void *context, struct row *part)
{
    const struct move *move = context;
    return move_shared(move, part, sizeof(struct stream_consumer), &move->group->consumers_by_serial,
                       STREAM_HEAD_OF(struct stream_consumer, part)->serial);
}

static struct row *move_pending(void *context, struct row *part)
{
    const struct move *move = context;
    return move_shared(move, part, sizeof(struct stream_pending), &move->group->pending_by_consumer,
                       STREAM_HEAD_OF(struct stream_pending, part)->consumer_serial);
}

static uint64_t count_trees(const struct stream *stream)
{
    return OWN_TREES + GROUP_TREES * stream->groups.count;
}

/* Sets the move's group. */
static struct tree_to_move find_tree(struct stream *stream, uint64_t number, struct move *move)
{
    if (number < OWN_TREES)
        return (struct tree_to_move[]){[CHUNKS] = {&stream->entries.chunks, NULL},
                                       [BOOKMARKS] = {&stream->bookmarks, NULL},
                                       [GROUPS] = {&stream->groups, move_group}}[number];
    struct rank_cursor cursor;
    rank_cursor_seek_rank(&cursor, &stream->groups, (number - OWN_TREES) / GROUP_TREES, NULL);
    struct stream_group *group = move->group = stream_group_at(&cursor);
    return (struct tree_to_move[]){
        [CONSUMERS] = {&group->consumers, move_consumer},
        [CONSUMERS_BY_SERIAL] = {&group->consumers_by_serial, rank_part_leave},
        [PENDING] = {&group->pending, move_pending},
        [PENDING_BY_CONSUMER] = {&group->pending_by_consumer, rank_part_leave},
    }[(number - OWN_TREES) % GROUP_TREES];
}

uint64_t stream_memory_compact_slice(void **body, uint64_t position)
{
    struct stream *stream = *body;
    struct move move = {.giver = stream->groups.arena};
    if (position == 0)
        *body = stream = move_block(&move, stream, sizeof *stream);
    uint64_t number = position >> TREE_POSITION_BITS;
    if (number >= MIN(count_trees(stream), ROW_SLICES_END >> TREE_POSITION_BITS))
        return ROW_SLICES_END;
    struct tree_to_move found = find_tree(stream, number, &move);
    uint64_t next = rank_tree_compact_slice(found.tree, position & TREE_POSITION_MAX, found.move_part, &move);
    return next <= TREE_POSITION_MAX ? number << TREE_POSITION_BITS | next
                                     : (number + 1) << TREE_POSITION_BITS;
}

void *stream_memory_hand_over(void *body, struct partition *taker)
{
    struct stream *stream = body;
    struct move move = {.giver = stream->groups.arena, .taker = &taker->arena};
    stream = move_block(&move, stream, sizeof *stream);
    for (uint64_t number = 0; number < count_trees(stream); number++) {
        struct tree_to_move found = find_tree(stream, number, &move);
        rank_tree_hand_over(found.tree, move.taker, found.move_part, &move);
    }
    return stream;
}

/* What is freed is gone from its tree, so the position says nothing. */
uint64_t stream_memory_free_slice(void *body, uint64_t position)
{
    struct stream *stream = body;
    if (rank_tree_free_slice(&stream->entries.chunks, NULL, NULL) ||
        rank_tree_free_slice(&stream->bookmarks, NULL, NULL))
        return position;
    struct rank_cursor cursor;
    if (!rank_cursor_last(&cursor, &stream->groups)) {
        arena_free(stream->groups.arena, stream, sizeof *stream);
        return ROW_SLICES_END;
    }
    struct stream_group *group = stream_group_at(&cursor);
    if (!stream_group_free_slice(group)) {
        rank_cursor_remove(&cursor);
        stream_group_free(group);
    }
    return position;
}
