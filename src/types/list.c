#include "types/list.h"

#include "base/progress.h"
#include "store/row_cursor.h"
#include "types/types.h"

struct large_list {
    struct rank_tree chunks;
    size_t bytes;         /* of all runs */
    uint64_t last_copied; /* the last chunk's number when the latest copy began */
};

/* The value of a part that has no key. The run has room on both sides, so pushes and pops seldom move it. */
struct chunk {
    uint64_t version;
    uint32_t count, from, to;
    uint8_t room[];
};

enum { CHUNK_HEADER_BYTES = sizeof(struct row) + offsetof(struct chunk, room) };

static struct chunk *chunk_of(const struct row *part)
{
    return (struct chunk *)(void *)(uint8_t *)part->bytes;
}

static struct bytes run_of(const struct chunk *chunk)
{
    return bytes_of(chunk->room + chunk->from, chunk->to - chunk->from);
}

static size_t room_of(const struct row *part)
{
    return row_size(part) - CHUNK_HEADER_BYTES;
}

struct rank_tree *list_chunks(const struct row *row)
{
    return &((struct large_list *)row_body(row))->chunks;
}

size_t list_count(const struct row *row)
{
    if (!row)
        return 0;
    return row->is_large ? list_chunks(row)->weight : row_value(row).data[0];
}

struct list_chunk list_chunk_at(const struct rank_cursor *cursor)
{
    struct rank_entry entry = rank_cursor_entry(cursor);
    const struct chunk *chunk = chunk_of(entry.part);
    return (struct list_chunk){entry.number, chunk->version, chunk->count, run_of(chunk)};
}

static bool seek_end(struct rank_cursor *cursor, struct rank_tree *chunks, enum list_end end)
{
    return end == LIST_HEAD_END ? rank_cursor_first(cursor, chunks) : rank_cursor_last(cursor, chunks);
}

bool list_seek_end(struct rank_cursor *cursor, const struct row *row, enum list_end end)
{
    return seek_end(cursor, list_chunks(row), end);
}

void list_reader_start(struct list_reader *reader, const struct row *row, enum list_end from, size_t skipped)
{
    reader->from = from;
    if (row->is_large && skipped == 0) {
        list_seek_end(&reader->cursor, row, from);
        reader->run = list_chunk_at(&reader->cursor).run;
        return;
    }
    if (row->is_large) {
        uint64_t offset;
        rank_cursor_seek_rank(&reader->cursor, list_chunks(row),
                              from == LIST_HEAD_END ? skipped : list_count(row) - 1 - skipped, &offset);
        struct list_chunk chunk = list_chunk_at(&reader->cursor);
        reader->run = chunk.run;
        skipped = from == LIST_HEAD_END ? offset : chunk.count - 1 - offset;
    } else {
        reader->run = list_small_run(row);
    }
    element_run_cut(&reader->run, from, skipped);
}

void list_reader_enter_next_chunk(struct list_reader *reader)
{
    bool has_one = reader->from == LIST_HEAD_END ? rank_cursor_next(&reader->cursor)
                                                 : rank_cursor_previous(&reader->cursor);
    require(has_one);
    reader->run = list_chunk_at(&reader->cursor).run;
    progress_show();
}

static bool makes_a_chunk(struct bytes run)
{
    return run.length > 0 && element_run_is_valid(run) &&
           (run.length <= LIST_CHUNK_BYTES || element_run_count(run) == 1);
}

static bool is_valid(const struct change *change)
{
    struct bytes value = change->value;
    if (change->type == CHANGE_PUT) {
        if (value.length < 2 || value.length > 1 + LIST_SMALL_RUN_BYTES_MAX)
            return false;
        struct bytes run = bytes_of(value.data + 1, value.length - 1);
        return element_run_is_valid(run) && element_run_count(run) == value.data[0];
    }
    enum list_change type = (enum list_change)change->type;
    if (change->number == 0 || change->number >= ROW_SLICES_END - 1 || type > LIST_DROP_TAIL)
        return false;
    if (type == LIST_DELETE_CHUNK)
        return change->part.length == 0 && value.length == 0;
    return change->part.length == sizeof(uint64_t) &&
           (type >= LIST_DROP_HEAD ? value.length == sizeof(uint32_t) : makes_a_chunk(value));
}

static void free_part(struct large_list *large, struct row *part)
{
    arena_free(large->chunks.arena, part, row_size(part));
}

/* With at least `room` bytes, and all that the run leaves of them at that end. */
static struct row *build_part(struct large_list *large, struct bytes run, size_t count, size_t room,
                              enum list_end end)
{
    size_t size = CHUNK_HEADER_BYTES + room;
    size = room <= LIST_CHUNK_BYTES ? arena_block_size(size) : size;
    struct row *part = arena_allocate_always(large->chunks.arena, size);
    *part = (struct row){.value_length = (uint32_t)(size - sizeof *part)};
    struct chunk *chunk = chunk_of(part);
    chunk->count = (uint32_t)count;
    chunk->from = end == LIST_HEAD_END ? (uint32_t)(room_of(part) - run.length) : 0;
    chunk->to = chunk->from + (uint32_t)run.length;
    bytes_copy(chunk->room + chunk->from, run);
    return part;
}

/* These two return the chunk's part, which may be a new one. */

static struct row *push(struct large_list *large, struct row *part, struct bytes added, enum list_end end)
{
    struct chunk *chunk = chunk_of(part);
    struct bytes run = run_of(chunk);
    if (run.length + added.length > room_of(part)) {
        part = build_part(large, run, chunk->count, run.length + added.length, end);
        chunk = chunk_of(part);
    } else if (added.length > (end == LIST_HEAD_END ? chunk->from : room_of(part) - chunk->to)) {
        chunk->from = end == LIST_HEAD_END ? (uint32_t)(room_of(part) - run.length) : 0;
        chunk->to = chunk->from + (uint32_t)run.length;
        memmove(chunk->room + chunk->from, run.data, run.length);
    }
    if (end == LIST_HEAD_END)
        chunk->from -= (uint32_t)added.length;
    else
        chunk->to += (uint32_t)added.length;
    bytes_copy(chunk->room + (end == LIST_HEAD_END ? chunk->from : chunk->to - added.length), added);
    chunk->count += (uint32_t)element_run_count(added);
    return part;
}

static struct row *drop(struct large_list *large, struct row *part, uint32_t count, enum list_end end)
{
    enum { SHRINKS_AT_A_SHARE_OF = 4, KEPT_ROOM_BYTES = 256 };
    struct chunk *chunk = chunk_of(part);
    struct bytes run = run_of(chunk);
    element_run_cut(&run, end, count);
    chunk->count -= count;
    chunk->from = (uint32_t)(run.data - chunk->room);
    chunk->to = chunk->from + (uint32_t)run.length;
    bool is_sparse = room_of(part) > MAX(SHRINKS_AT_A_SHARE_OF * run.length, KEPT_ROOM_BYTES);
    return is_sparse ? build_part(large, run, chunk->count, run.length, end) : part;
}

static enum list_end end_of(enum list_change type)
{
    return type == LIST_PUSH_HEAD || type == LIST_DROP_HEAD ? LIST_HEAD_END : LIST_TAIL_END;
}

/* Most changes are to the chunk at their end. If it isn't there, the cursor is where it belongs. */
static bool seek_chunk(struct rank_cursor *cursor, struct large_list *large, const struct change *change)
{
    if (likely(seek_end(cursor, &large->chunks, end_of((enum list_change)change->type)) &&
               rank_cursor_entry(cursor).number == change->number))
        return true;
    return rank_cursor_seek(cursor, &large->chunks, change->number, bytes_of(NULL, 0)) &&
           rank_cursor_entry(cursor).number == change->number;
}

/* NULL if the change is not for this version of the chunk. */
static struct row *change_end(struct large_list *large, struct row *part, const struct change *change,
                              uint64_t version)
{
    enum list_change type = (enum list_change)change->type;
    enum list_end end = end_of(type);
    if (!part || chunk_of(part)->version + 1 != version)
        return NULL;
    if (type <= LIST_PUSH_TAIL)
        return run_of(chunk_of(part)).length + change->value.length <= LIST_CHUNK_BYTES
                   ? push(large, part, change->value, end)
                   : NULL;
    uint32_t count;
    memcpy(&count, change->value.data, sizeof count);
    return count < chunk_of(part)->count ? drop(large, part, count, end) : NULL;
}

/* List commands check for memory before their first change, so nothing is refused here. */
static bool amend(struct row_cursor *cursor, const struct change *change, bool must)
{
    require(must);
    if (!cursor->row->is_large)
        return true;
    struct large_list *large = row_body(cursor->row);
    struct rank_cursor place;
    struct row *old_part = seek_chunk(&place, large, change) ? rank_cursor_entry(&place).part : NULL,
               *part = NULL;
    size_t old_bytes = old_part ? run_of(chunk_of(old_part)).length : 0;

    if (change->type != CHANGE_DELETE_PART) {
        uint64_t version;
        memcpy(&version, change->part.data, sizeof version);
        struct bytes run = change->value;
        part = change->type == CHANGE_PUT_PART
                   ? build_part(large, run, element_run_count(run), run.length, LIST_TAIL_END)
                   : change_end(large, old_part, change, version);
        if (!part)
            return true;
        chunk_of(part)->version = version;
        large->bytes += run_of(chunk_of(part)).length;
        if (old_part)
            rank_cursor_replace(&place, (struct rank_entry){change->number, part});
        else
            rank_cursor_insert(&place, (struct rank_entry){change->number, part});
    } else if (old_part) {
        rank_cursor_remove(&place);
    }
    large->bytes -= old_bytes;
    if (old_part && old_part != part)
        free_part(large, old_part);
    return true;
}

static uint64_t weigh(const struct row *part)
{
    return chunk_of(part)->count;
}

static void *create_body(struct partition *partition)
{
    struct large_list *large = arena_allocate_always(&partition->arena, sizeof *large);
    *large = (struct large_list){.chunks = {.arena = &partition->arena, .weigh = weigh}};
    return large;
}

static struct body_size measure(const void *body)
{
    const struct large_list *large = body;
    return (struct body_size){large->chunks.count, large->bytes + large->chunks.count * sizeof(uint64_t)};
}

/* A position is a chunk's number. A copy leaves out the chunks that have come behind the last one, or a busy
 * queue could keep it going for ever. Those are in the log, and so in that of any copy that began earlier. */
static uint64_t copy_slice(void *body, uint64_t position, size_t bytes, part_visitor *visit, void *context)
{
    struct large_list *large = body;
    struct rank_cursor cursor;
    if (position == 0 && rank_cursor_last(&cursor, &large->chunks))
        large->last_copied = rank_cursor_entry(&cursor).number;
    size_t copied = 0;
    for (bool has_more = rank_cursor_seek(&cursor, &large->chunks, position, bytes_of(NULL, 0));
         has_more && rank_cursor_entry(&cursor).number <= large->last_copied;
         has_more = rank_cursor_next(&cursor)) {
        struct list_chunk chunk = list_chunk_at(&cursor);
        if (copied > bytes)
            return chunk.number;
        visit(context, &(struct change){.type = CHANGE_PUT_PART,
                                        .kind = ROW_LIST,
                                        .number = chunk.number,
                                        .part = bytes_of(&chunk.version, sizeof chunk.version),
                                        .value = chunk.run});
        copied += CHUNK_HEADER_BYTES + chunk.run.length;
    }
    return ROW_SLICES_END;
}

static uint64_t compact_slice(void **body, uint64_t position)
{
    struct large_list *large = *body;
    if (position == 0)
        *body = large = arena_compact(large->chunks.arena, large, sizeof *large);
    return rank_tree_compact_slice(&large->chunks, position, NULL, NULL);
}

static uint64_t free_slice(void *body, uint64_t position)
{
    struct large_list *large = body;
    if (rank_tree_free_slice(&large->chunks, NULL, NULL))
        return position;
    arena_free(large->chunks.arena, large, sizeof *large);
    return ROW_SLICES_END;
}

static void *hand_over(void *body, struct partition *taker)
{
    struct large_list *large = body;
    large = arena_hand_over(large->chunks.arena, &taker->arena, large, sizeof *large);
    rank_tree_hand_over(&large->chunks, &taker->arena, NULL, NULL);
    return large;
}

const struct row_type LIST_TYPE = {.name = "list",
                                   .is_shareable = true,
                                   .is_valid = is_valid,
                                   .amend = amend,
                                   .create_body = create_body,
                                   .measure = measure,
                                   .copy_slice = copy_slice,
                                   .compact_slice = compact_slice,
                                   .free_slice = free_slice,
                                   .hand_over = hand_over};
