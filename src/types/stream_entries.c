#include "types/stream_entries.h"

#include "base/progress.h"

/* Of a part with more than one entry. */
#define CHUNK_BYTES_MAX (4 * KIB)

static struct stream_id base_of(const struct row *chunk)
{
    return stream_id_of(row_key(chunk));
}

static struct stream_id bound_of(const struct row *chunk)
{
    return stream_chunk_bound(row_value(chunk));
}

static uint64_t count_of(const struct row *chunk)
{
    return stream_chunk_count(row_value(chunk));
}

static uint8_t *bytes_in(struct row *chunk)
{
    return chunk->bytes + sizeof(struct stream_key);
}

static struct stream_chunk_reader reader_of(const struct row *chunk)
{
    return stream_chunk_read(base_of(chunk), row_value(chunk));
}

static struct row *chunk_at(const struct rank_cursor *cursor)
{
    return rank_cursor_entry(cursor).part;
}

void stream_entries_init(struct stream_entries *entries, struct arena *arena)
{
    *entries = (struct stream_entries){.chunks = {.arena = arena, .weigh = count_of}};
}

/* To the last chunk whose base is not after that id. If there is none, it is before all chunks. */
static bool seek_floor(struct stream_entries *entries, struct stream_id id, struct rank_cursor *cursor)
{
    if (rank_cursor_last(cursor, &entries->chunks) && !stream_id_is_before(id, base_of(chunk_at(cursor))))
        return true;
    struct stream_key room;
    struct bytes key = stream_key_of(&room, id);
    rank_cursor_seek(cursor, &entries->chunks, id.ms, key);
    return rank_cursor_is_at(cursor, id.ms, key) || rank_cursor_previous(cursor);
}

bool stream_entries_seek_chunk(struct stream_entries *entries, struct stream_id id,
                               struct rank_cursor *cursor)
{
    if (seek_floor(entries, id, cursor) && stream_id_is_before(bound_of(chunk_at(cursor)), id))
        return rank_cursor_next(cursor);
    return !rank_cursor_is_at_end(cursor);
}

uint64_t stream_entries_count_from(struct stream_entries *entries, struct stream_id first)
{
    struct rank_cursor cursor;
    if (!stream_entries_seek_chunk(entries, first, &cursor))
        return 0;
    struct stream_chunk_reader reader = reader_of(chunk_at(&cursor));
    return stream_entries_count(entries) - rank_cursor_rank(&cursor) -
           stream_chunk_skip_before(&reader, first);
}

static void enter_backwards(struct stream_walk *walk)
{
    walk->reader = reader_of(chunk_at(&walk->cursor));
    const uint8_t *start = walk->reader.next;
    for (struct stream_entry entry;
         stream_chunk_next(&walk->reader, &entry) && !stream_id_is_before(walk->range.last, entry.id);
         start = walk->reader.next)
        walk->starts[walk->start_count++] = start;
}

void stream_walk_start(struct stream_walk *walk, struct stream_entries *entries, struct stream_range range,
                       bool is_reversed)
{
    walk->range = range;
    walk->is_reversed = is_reversed;
    walk->reader = (struct stream_chunk_reader){0};
    walk->start_count = 0;
    if (is_reversed && seek_floor(entries, range.last, &walk->cursor)) {
        enter_backwards(walk);
    } else if (!is_reversed && stream_entries_seek_chunk(entries, range.first, &walk->cursor)) {
        walk->reader = reader_of(chunk_at(&walk->cursor));
        stream_chunk_skip_before(&walk->reader, range.first);
    }
}

static bool step_backwards(struct stream_walk *walk, struct stream_entry *entry)
{
    if (walk->start_count == 0) {
        if (!rank_cursor_previous(&walk->cursor))
            return false;
        enter_backwards(walk);
    }
    walk->reader.next = walk->starts[--walk->start_count];
    return stream_chunk_next(&walk->reader, entry) && !stream_id_is_before(entry->id, walk->range.first);
}

bool stream_walk_next(struct stream_walk *walk, struct stream_entry *entry)
{
    if (walk->is_reversed)
        return step_backwards(walk, entry);
    while (!stream_chunk_next(&walk->reader, entry)) {
        if (rank_cursor_is_at_end(&walk->cursor) || !rank_cursor_next(&walk->cursor))
            return false;
        walk->reader = reader_of(chunk_at(&walk->cursor));
    }
    return !stream_id_is_before(walk->range.last, entry->id);
}

static bool find_one(struct stream_entries *entries, struct stream_range range, bool is_reversed,
                     struct stream_entry *entry)
{
    struct stream_walk walk;
    stream_walk_start(&walk, entries, range, is_reversed);
    return stream_walk_next(&walk, entry);
}

bool stream_entries_find(struct stream_entries *entries, struct stream_id id, struct stream_entry *entry)
{
    return find_one(entries, (struct stream_range){id, id}, false, entry);
}

bool stream_entries_first(struct stream_entries *entries, struct stream_entry *entry)
{
    return find_one(entries, (struct stream_range){STREAM_ID_MIN, STREAM_ID_MAX}, false, entry);
}

bool stream_entries_last(struct stream_entries *entries, struct stream_entry *entry)
{
    return find_one(entries, (struct stream_range){STREAM_ID_MIN, STREAM_ID_MAX}, true, entry);
}

/* Whether entries up to that id may go, if that many are left then. */
static bool may_trim(const struct stream_trim *trim, struct stream_id through, uint64_t left)
{
    return trim->is_by_id ? stream_id_is_before(through, trim->id_min) : left >= trim->length_max;
}

uint64_t stream_entries_plan_trim(struct stream_entries *entries, const struct stream_trim *trim,
                                  struct stream_id *through)
{
    uint64_t count = stream_entries_count(entries), removed = 0;
    struct rank_cursor cursor;
    if ((!trim->is_by_id && count <= trim->length_max) || !rank_cursor_first(&cursor, &entries->chunks))
        return 0;
    for (const struct row *chunk;; progress_show()) {
        chunk = chunk_at(&cursor);
        if (trim->removed_max && removed + count_of(chunk) > trim->removed_max)
            return removed;
        if (!may_trim(trim, bound_of(chunk), count - removed - count_of(chunk)))
            break;
        removed += count_of(chunk);
        *through = bound_of(chunk);
        if (!rank_cursor_next(&cursor))
            return removed;
    }
    if (trim->is_by_chunks)
        return removed;
    struct stream_chunk_reader reader = reader_of(chunk_at(&cursor));
    for (struct stream_entry entry;
         stream_chunk_next(&reader, &entry) && may_trim(trim, entry.id, count - removed - 1); removed++)
        *through = entry.id;
    return removed;
}

static struct row *create_chunk(struct stream_entries *entries, struct stream_id base, size_t length)
{
    struct stream_key key;
    struct row *chunk = arena_allocate_always(entries->chunks.arena, row_size_for(sizeof key, length, false));
    *chunk = (struct row){.key_length = sizeof key, .value_length = (uint32_t)length};
    bytes_copy(chunk->bytes, stream_key_of(&key, base));
    entries->bytes += sizeof key + length;
    return chunk;
}

static void free_chunk(struct stream_entries *entries, struct row *chunk)
{
    entries->bytes -= (size_t)chunk->key_length + chunk->value_length;
    arena_free(entries->chunks.arena, chunk, row_size(chunk));
}

/* Returns where it is now. The tree must be told next. */
static struct row *resize_chunk(struct stream_entries *entries, struct row *chunk, size_t length)
{
    if (likely(arena_can_resize(row_size(chunk), row_size_for(chunk->key_length, length, false)))) {
        entries->bytes += length - chunk->value_length;
        chunk->value_length = (uint32_t)length;
        return chunk;
    }
    struct row *resized = create_chunk(entries, base_of(chunk), length);
    memcpy(bytes_in(resized), bytes_in(chunk), MIN(length, chunk->value_length));
    free_chunk(entries, chunk);
    return resized;
}

static struct rank_entry tree_entry(struct row *chunk)
{
    return (struct rank_entry){base_of(chunk).ms, chunk};
}

/* False if the chunk is full. */
static bool append(struct stream_entries *entries, struct rank_cursor *cursor,
                   const struct stream_entry *entry)
{
    struct row *chunk = chunk_at(cursor);
    size_t length = chunk->value_length;
    struct stream_addition addition;
    stream_chunk_prepare(&addition, base_of(chunk), row_value(chunk), entry);
    if (count_of(chunk) == STREAM_CHUNK_ENTRIES_MAX || row_size(chunk) + addition.size > CHUNK_BYTES_MAX)
        return false;
    chunk = resize_chunk(entries, chunk, length + addition.size);
    stream_chunk_append(bytes_in(chunk), length, &addition);
    rank_cursor_replace(cursor, tree_entry(chunk));
    return true;
}

/* False, with the cursor at that chunk, if its id lies between a chunk's base and bound. */
static bool add_between_chunks(struct stream_entries *entries, struct rank_cursor *cursor,
                               const struct stream_entry *entry)
{
    if (seek_floor(entries, entry->id, cursor)) {
        if (!stream_id_is_before(bound_of(chunk_at(cursor)), entry->id))
            return false;
        if (append(entries, cursor, entry))
            return true;
        rank_cursor_next(cursor);
    }
    struct row *chunk = create_chunk(entries, entry->id, stream_chunk_size_for(entry));
    stream_chunk_write(bytes_in(chunk), entry);
    rank_cursor_insert(cursor, tree_entry(chunk));
    return true;
}

/* The chunk is taken out, and its entries are added again in order, with the new one in its place. */
OFF_PATH static void put_inside(struct stream_entries *entries, struct rank_cursor *cursor,
                                const struct stream_entry *entry)
{
    struct stream_entry old;
    if (stream_entries_find(entries, entry->id, &old) && bytes_equal(old.names, entry->names) &&
        bytes_equal(old.values, entry->values))
        return;
    struct row *chunk = chunk_at(cursor);
    rank_cursor_remove(cursor);
    for (struct stream_chunk_reader reader = reader_of(chunk);
         stream_chunk_next(&reader, &old) && stream_id_is_before(old.id, entry->id);)
        add_between_chunks(entries, cursor, &old);
    add_between_chunks(entries, cursor, entry);
    for (struct stream_chunk_reader reader = reader_of(chunk); stream_chunk_next(&reader, &old);)
        if (stream_id_is_before(entry->id, old.id))
            add_between_chunks(entries, cursor, &old);
    free_chunk(entries, chunk);
}

HOT_LOOP void stream_entries_put(struct stream_entries *entries, const struct stream_entry *entry)
{
    struct rank_cursor cursor;
    if (unlikely(!add_between_chunks(entries, &cursor, entry)))
        put_inside(entries, &cursor, entry);
}

void stream_entries_put_chunk(struct stream_entries *entries, struct stream_id base, struct bytes chunk)
{
    struct rank_cursor cursor;
    if (!stream_entries_seek_chunk(entries, base, &cursor)) {
        struct row *copy = create_chunk(entries, base, chunk.length);
        bytes_copy(bytes_in(copy), chunk);
        rank_cursor_insert(&cursor, tree_entry(copy));
        return;
    }
    struct stream_chunk_reader reader = stream_chunk_read(base, chunk);
    for (struct stream_entry entry; stream_chunk_next(&reader, &entry);)
        stream_entries_put(entries, &entry);
}

static void remove_chunk(struct stream_entries *entries, struct rank_cursor *cursor)
{
    struct row *chunk = chunk_at(cursor);
    rank_cursor_remove(cursor);
    free_chunk(entries, chunk);
}

/* Of the cursor's chunk only. */
static void cut(struct stream_entries *entries, struct rank_cursor *cursor, struct stream_range range)
{
    struct row *chunk = chunk_at(cursor);
    struct stream_chunk_reader reader = reader_of(chunk);
    stream_chunk_skip_before(&reader, range.first);
    const uint8_t *from = reader.next, *to = from;
    unsigned count = 0;
    for (struct stream_entry entry;
         stream_chunk_next(&reader, &entry) && !stream_id_is_before(range.last, entry.id); count++)
        to = reader.next;

    if (count == count_of(chunk)) {
        remove_chunk(entries, cursor);
    } else if (count > 0) {
        uint8_t *bytes = bytes_in(chunk);
        memmove(bytes + (from - bytes), to, (size_t)(reader.end - to));
        bytes[STREAM_CHUNK_COUNT_AT] -= count;
        chunk = resize_chunk(entries, chunk, chunk->value_length - (size_t)(to - from));
        rank_cursor_replace(cursor, tree_entry(chunk));
    }
}

void stream_entries_remove(struct stream_entries *entries, struct stream_id id)
{
    struct rank_cursor cursor;
    if (seek_floor(entries, id, &cursor))
        cut(entries, &cursor, (struct stream_range){id, id});
}

void stream_entries_remove_through(struct stream_entries *entries, struct stream_id id)
{
    struct rank_cursor cursor;
    for (rank_cursor_first(&cursor, &entries->chunks); !rank_cursor_is_at_end(&cursor); progress_show()) {
        if (stream_id_is_before(id, bound_of(chunk_at(&cursor)))) {
            cut(entries, &cursor, (struct stream_range){STREAM_ID_MIN, id});
            return;
        }
        remove_chunk(entries, &cursor);
    }
}
