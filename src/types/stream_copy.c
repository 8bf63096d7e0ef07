#include "types/stream_copy.h"

/* Only copies that were given up leave theirs behind. */
enum { BOOKMARKS_MAX = 8 };

enum stage { AT_COUNTERS, AT_CHUNKS, AT_GROUP, AT_CONSUMERS, AT_PENDING, AT_END };

/* What is left of a stage. It ends with what was its last part when it began, or a busy stream could keep it
 * going for ever. What came later is in the log. */
struct place {
    enum stage stage;
    struct stream_range ids;
    uint64_t serial, last_serial;
};

struct copy {
    struct stream *stream;
    struct place place;
    struct rank_cursor group; /* from AT_GROUP on */
    size_t given_bytes, wanted_bytes;
    part_visitor *visit;
    void *context;
    struct stream_record record;
};

static bool is_over(const struct copy *copy)
{
    return copy->given_bytes > copy->wanted_bytes;
}

static void give(struct copy *copy, struct change change)
{
    copy->given_bytes += sizeof(uint64_t) + change.part.length + change.value.length;
    copy->visit(copy->context, &change);
}

static void go_to_group(struct copy *copy, bool is_there)
{
    copy->place.stage = is_there ? AT_GROUP : AT_END;
}

static void copy_counters(struct copy *copy)
{
    stream_record_counters(&copy->record, copy->stream->counters);
    give(copy, copy->record.change);
    struct rank_cursor last;
    copy->place = (struct place){.stage = AT_CHUNKS};
    if (rank_cursor_last(&last, &copy->stream->entries.chunks))
        copy->place.ids.last = stream_chunk_bound(row_value(rank_cursor_entry(&last).part));
}

static void copy_chunks(struct copy *copy)
{
    struct stream_range *ids = &copy->place.ids;
    struct rank_cursor cursor;
    for (bool is_there = stream_entries_seek_chunk(&copy->stream->entries, ids->first, &cursor); is_there;
         is_there = rank_cursor_next(&cursor)) {
        const struct row *chunk = rank_cursor_entry(&cursor).part;
        ids->first = stream_id_of(row_key(chunk));
        if (stream_id_is_before(ids->last, ids->first))
            break;
        if (is_over(copy))
            return;
        give(copy, stream_change(STREAM_CHUNK, row_key(chunk), row_value(chunk)));
    }
    go_to_group(copy, rank_cursor_first(&copy->group, &copy->stream->groups));
}

static void copy_group(struct copy *copy, struct stream_group *group)
{
    stream_record_group(&copy->record, stream_group_name(group), group->position);
    give(copy, copy->record.change);
    copy->place = (struct place){.stage = AT_CONSUMERS, .last_serial = group->last_serial};
    if (group->pending.count > 0)
        copy->place.ids.last = stream_group_last_pending(group);
}

static void start_consumer(struct copy *copy, const struct stream_group *group,
                           const struct stream_consumer *consumer)
{
    stream_record_consumer(&copy->record, stream_group_name(group), stream_consumer_name(consumer),
                           consumer->times);
}

static void copy_consumers(struct copy *copy, struct stream_group *group)
{
    struct place *place = &copy->place;
    struct rank_cursor cursor;
    for (bool is_there =
             rank_cursor_seek(&cursor, &group->consumers_by_serial, place->serial, bytes_of(NULL, 0));
         is_there && (place->serial = stream_consumer_at(&cursor)->serial) <= place->last_serial;
         is_there = rank_cursor_next(&cursor)) {
        if (is_over(copy))
            return;
        start_consumer(copy, group, stream_consumer_at(&cursor));
        give(copy, copy->record.change);
    }
    place->stage = AT_PENDING;
}

static const struct stream_pending *next_pending(struct copy *copy, struct stream_pending_walk *walk)
{
    const struct stream_pending *pending = stream_pending_walk_next(walk);
    if (!pending)
        return NULL;
    copy->place.ids.first = stream_pending_delivery(pending).id;
    return stream_id_is_before(copy->place.ids.last, copy->place.ids.first) ? NULL : pending;
}

/* A record takes a run of them that one consumer holds. */
static void copy_pending(struct copy *copy, struct stream_group *group)
{
    struct stream_pending_walk walk;
    stream_pending_walk_start(&walk, group, NULL, copy->place.ids.first);
    for (const struct stream_pending *pending = next_pending(copy, &walk); pending;) {
        if (is_over(copy))
            return;
        const struct stream_consumer *owner = stream_group_owner(group, pending);
        start_consumer(copy, group, owner);
        do {
            stream_record_add_delivery(&copy->record, stream_pending_delivery(pending));
            pending = next_pending(copy, &walk);
        } while (pending && pending->consumer_serial == owner->serial &&
                 !stream_record_is_full(&copy->record) &&
                 copy->record.change.value.length < copy->wanted_bytes);
        give(copy, copy->record.change);
    }
    go_to_group(copy, rank_cursor_next(&copy->group));
}

static void drop_bookmark(struct rank_cursor *cursor)
{
    struct row *bookmark = rank_cursor_entry(cursor).part;
    rank_cursor_remove(cursor);
    arena_free(cursor->tree->arena, bookmark, row_size(bookmark));
}

/* A bookmark is a plain part, whose key is a place and then the group's name. */
static void resume(struct copy *copy, uint64_t position)
{
    struct rank_cursor cursor;
    if (!rank_cursor_seek(&cursor, &copy->stream->bookmarks, position, bytes_of(NULL, 0)) ||
        rank_cursor_entry(&cursor).number != position)
        return;
    struct bytes key = row_key(rank_cursor_entry(&cursor).part);
    struct bytes name = bytes_of(key.data + sizeof copy->place, key.length - sizeof copy->place);
    memcpy(&copy->place, key.data, sizeof copy->place);
    if (copy->place.stage >= AT_GROUP) {
        bool is_any_left = rank_cursor_seek(&copy->group, &copy->stream->groups, 0, name);
        if (!rank_cursor_is_at(&copy->group, 0, name))
            go_to_group(copy, is_any_left);
    }
    drop_bookmark(&cursor);
}

static uint64_t suspend(struct copy *copy)
{
    struct rank_tree *bookmarks = &copy->stream->bookmarks;
    struct rank_cursor cursor;
    if (bookmarks->count == BOOKMARKS_MAX && rank_cursor_first(&cursor, bookmarks))
        drop_bookmark(&cursor);

    struct bytes name =
        copy->place.stage >= AT_GROUP ? stream_group_name(stream_group_at(&copy->group)) : bytes_of(NULL, 0);
    size_t length = sizeof copy->place + name.length;
    struct row *bookmark = arena_allocate_always(bookmarks->arena, row_size_for(length, 0, false));
    *bookmark = (struct row){.key_length = (uint32_t)length};
    bytes_copy(bytes_copy(bookmark->bytes, bytes_of(&copy->place, sizeof copy->place)), name);
    rank_cursor_end(&cursor, bookmarks);
    rank_cursor_insert(&cursor, (struct rank_entry){++copy->stream->last_bookmark, bookmark});
    return copy->stream->last_bookmark;
}

uint64_t stream_copy_slice(void *body, uint64_t position, size_t bytes, part_visitor *visit, void *context)
{
    struct copy copy;
    copy.stream = body;
    copy.place = (struct place){.stage = AT_COUNTERS};
    copy.given_bytes = 0;
    copy.wanted_bytes = bytes;
    copy.visit = visit;
    copy.context = context;
    resume(&copy, position);
    while (copy.place.stage != AT_END && !is_over(&copy)) {
        if (copy.place.stage == AT_COUNTERS)
            copy_counters(&copy);
        else if (copy.place.stage == AT_CHUNKS)
            copy_chunks(&copy);
        else if (copy.place.stage == AT_GROUP)
            copy_group(&copy, stream_group_at(&copy.group));
        else if (copy.place.stage == AT_CONSUMERS)
            copy_consumers(&copy, stream_group_at(&copy.group));
        else
            copy_pending(&copy, stream_group_at(&copy.group));
    }
    return copy.place.stage == AT_END ? ROW_SLICES_END : suspend(&copy);
}
