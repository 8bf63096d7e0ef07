/* Why a stream's records are safe to replay over a copy that was made later, and over many moments.
 *
 * Think of a stream as cells: each counter, and one cell for each possible entry, group, consumer and pending
 * entry, which holds its contents or "absent". A record sets some cells to values that it carries, whatever
 * they held: an ADD also puts its entry among later ones, and a TRIM makes all up to its id absent. So a cell
 * that any record sets ends as the last one left it. Any other was the same all along, and the copy has it,
 * since that goes by ids and names and passes over nothing that stays. How entries fall into chunks is no
 * cell, and may differ after a replay.
 *
 * Two records look at the stream. One for a group that is absent does nothing: the copy can lack the group
 * only if a later record drops it, or makes it anew. DROP_CONSUMER takes the pending entries that this
 * consumer holds. If the replay has set such an entry before, it has its true owner. If not, the copy may
 * show a later owner, but then a later record sets it again. */
#include "types/stream.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/require.h"
#include "store/row_cursor.h"
#include "types/stream_copy.h"
#include "types/stream_memory.h"

struct dropped_group {
    struct garbage garbage;
    struct stream_group *group;
};

/* If it isn't there, the cursor is where it belongs. */
static struct stream_group *seek_group(struct stream *stream, struct bytes name, struct rank_cursor *cursor)
{
    return rank_cursor_find(cursor, &stream->groups, 0, name) ? stream_group_at(cursor) : NULL;
}

struct stream_group *stream_find_group(struct stream *stream, struct bytes name)
{
    struct rank_cursor cursor;
    return stream ? seek_group(stream, name, &cursor) : NULL;
}

static bool free_dropped_group(struct partition *partition, struct garbage *garbage)
{
    (void)partition;
    struct dropped_group *dropped = CONTAINER_OF(garbage, struct dropped_group, garbage);
    if (stream_group_free_slice(dropped->group))
        return true;
    stream_group_free(dropped->group);
    free(dropped);
    return false;
}

static void discard_group(struct partition *partition, struct stream_group *group)
{
    struct dropped_group *dropped = memory_need(sizeof *dropped);
    *dropped = (struct dropped_group){.garbage.free_slice = free_dropped_group, .group = group};
    partition_discard(partition, &dropped->garbage);
}

static void put_consumer(struct stream_group *group, struct bytes value)
{
    struct bytes name;
    struct stream_times times;
    bool is_valid = stream_take_consumer(&value, &name, &times);
    require(is_valid);
    struct stream_consumer *consumer = stream_group_put_consumer(group, name, times);
    for (struct stream_delivery delivery; stream_take_delivery(&value, &delivery);)
        stream_group_put_pending(group, consumer, delivery);
}

static void amend_inside_group(struct stream_group *group, const struct change *change)
{
    struct bytes value = change->value;
    switch ((enum stream_change_type)change->type) {
    case STREAM_GROUP:
        group->position = stream_position_in(change);
        break;
    case STREAM_CONSUMER:
        put_consumer(group, value);
        break;
    case STREAM_DROP_CONSUMER:
        stream_group_drop_consumer(group, value);
        break;
    default:
        for (struct stream_id id; stream_take_id(&value, &id);)
            stream_group_drop_pending(group, id);
    }
}

OFF_PATH static void amend_group(struct stream *stream, struct partition *partition,
                                 const struct change *change)
{
    enum stream_change_type type = (enum stream_change_type)change->type;
    struct rank_cursor cursor;
    struct stream_group *group = seek_group(stream, change->part, &cursor);
    if (group) {
        stream->groups_size.parts -= group->size.parts;
        stream->groups_size.bytes -= group->size.bytes;
    } else if (type == STREAM_GROUP) {
        group = stream_group_create(&partition->arena, change->part);
        rank_cursor_insert(&cursor, (struct rank_entry){0, STREAM_PART_OF(group)});
    } else {
        return;
    }
    if (type == STREAM_DROP_GROUP) {
        rank_cursor_remove(&cursor);
        discard_group(partition, group);
        return;
    }
    amend_inside_group(group, change);
    stream->groups_size.parts += group->size.parts;
    stream->groups_size.bytes += group->size.bytes;
}

static void add(struct stream *stream, const struct change *change)
{
    struct stream_entry entry = stream_entry_of(stream_id_of(change->part), change->value);
    stream_entries_put(&stream->entries, &entry);
    stream->counters.last_id = entry.id;
    stream->counters.entries_added = change->number;
}

/* Only an entry is refused here. What a group comes to hold is for its commands to admit. */
static bool amend(struct row_cursor *cursor, const struct change *change, bool must)
{
    struct stream *stream = row_body(cursor->row);
    struct bytes value = change->value;
    switch ((enum stream_change_type)change->type) {
    case STREAM_ADD:
        if (!must && !partition_make_room(cursor->partition, value.length + STREAM_CHUNK_OVERHEAD_BYTES))
            return false;
        add(stream, change);
        break;
    case STREAM_REMOVE:
        for (struct stream_id id; stream_take_id(&value, &id);)
            stream_entries_remove(&stream->entries, id);
        break;
    case STREAM_TRIM:
        stream_entries_remove_through(&stream->entries, stream_id_of(change->part));
        break;
    case STREAM_CHUNK:
        stream_entries_put_chunk(&stream->entries, stream_id_of(change->part), value);
        break;
    case STREAM_COUNTERS:
        stream->counters = stream_counters_in(change);
        break;
    default:
        amend_group(stream, cursor->partition, change);
    }
    return true;
}

static void *create_body(struct partition *partition)
{
    struct arena *arena = &partition->arena;
    struct stream *stream = arena_allocate_always(arena, sizeof *stream);
    *stream = (struct stream){.groups.arena = arena, .bookmarks.arena = arena};
    stream_entries_init(&stream->entries, arena);
    return stream;
}

static struct body_size measure(const void *body)
{
    const struct stream *stream = body;
    return (struct body_size){1 + stream->entries.chunks.count + stream->groups_size.parts,
                              2 * (size_t)STREAM_ID_BYTES_MAX + stream->entries.bytes +
                                  stream->groups_size.bytes};
}

const struct row_type STREAM_TYPE = {.name = "stream",
                                     .is_valid = stream_change_is_valid,
                                     .amend = amend,
                                     .create_body = create_body,
                                     .measure = measure,
                                     .copy_slice = stream_copy_slice,
                                     .compact_slice = stream_memory_compact_slice,
                                     .free_slice = stream_memory_free_slice,
                                     .hand_over = stream_memory_hand_over};
