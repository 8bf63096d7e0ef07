#include "types/stream_group.h"

#include "base/progress.h"
#include "types/stream_record.h"

static struct arena *arena_of(const struct stream_group *group)
{
    return group->pending.arena;
}

/* For consumers or pending entries that come, or go if `count` is negative. Each may take a record. */
static void count_records(struct stream_group *group, const struct stream_consumer *consumer, int count)
{
    size_t bytes = stream_group_name(group).length + stream_consumer_name(consumer).length +
                   STREAM_CONSUMER_HEAD_BYTES_MAX + STREAM_DELIVERY_BYTES_MAX;
    group->size.parts += (size_t)count;
    group->size.bytes += (size_t)count * bytes;
}

struct stream_group *stream_group_create(struct arena *arena, struct bytes name)
{
    struct rank_tree empty = {.arena = arena};
    struct stream_group head = {.position.entries_read = STREAM_UNKNOWN,
                                .consumers = empty,
                                .consumers_by_serial = empty,
                                .pending = empty,
                                .pending_by_consumer = empty,
                                .size = {.parts = 1, .bytes = name.length + STREAM_ID_BYTES_MAX}};
    return STREAM_HEAD_OF(struct stream_group, stream_part_create(arena, bytes_of(&head, sizeof head), name));
}

static struct row *free_consumer(void *arena, struct row *part)
{
    stream_part_free(arena, part, sizeof(struct stream_consumer));
    return NULL;
}

static struct row *free_pending(void *arena, struct row *part)
{
    stream_part_free(arena, part, sizeof(struct stream_pending));
    return NULL;
}

bool stream_group_free_slice(struct stream_group *group)
{
    struct arena *arena = arena_of(group);
    return rank_tree_free_slice(&group->pending_by_consumer, rank_part_leave, NULL) ||
           rank_tree_free_slice(&group->pending, free_pending, arena) ||
           rank_tree_free_slice(&group->consumers_by_serial, rank_part_leave, NULL) ||
           rank_tree_free_slice(&group->consumers, free_consumer, arena);
}

void stream_group_free(struct stream_group *group)
{
    stream_part_free(arena_of(group), STREAM_PART_OF(group), sizeof *group);
}

static void link_by_serial(struct rank_tree *tree, uint64_t serial, struct row *part)
{
    struct rank_cursor cursor;
    rank_cursor_seek(&cursor, tree, serial, row_key(part));
    rank_cursor_insert(&cursor, (struct rank_entry){serial, part});
}

static void unlink_by_serial(struct rank_tree *tree, uint64_t serial, const struct row *part)
{
    struct rank_cursor cursor;
    rank_cursor_seek(&cursor, tree, serial, row_key(part));
    rank_cursor_remove(&cursor);
}

static struct stream_pending *pending_at(const struct rank_cursor *cursor)
{
    return STREAM_HEAD_OF(struct stream_pending, rank_cursor_entry(cursor).part);
}

struct stream_consumer *stream_group_find_consumer(struct stream_group *group, struct bytes name)
{
    struct rank_cursor cursor;
    return rank_cursor_find(&cursor, &group->consumers, 0, name) ? stream_consumer_at(&cursor) : NULL;
}

struct stream_pending *stream_group_find_pending(struct stream_group *group, struct stream_id id)
{
    struct rank_cursor cursor;
    struct stream_key key;
    return rank_cursor_find(&cursor, &group->pending, id.ms, stream_key_of(&key, id)) ? pending_at(&cursor)
                                                                                      : NULL;
}

struct stream_consumer *stream_group_owner(struct stream_group *group, const struct stream_pending *pending)
{
    struct rank_cursor cursor;
    rank_cursor_seek(&cursor, &group->consumers_by_serial, pending->consumer_serial, bytes_of(NULL, 0));
    return stream_consumer_at(&cursor);
}

void stream_pending_walk_start(struct stream_pending_walk *walk, struct stream_group *group,
                               const struct stream_consumer *consumer, struct stream_id first)
{
    struct stream_key key;
    walk->consumer = consumer;
    rank_cursor_seek(&walk->cursor, consumer ? &group->pending_by_consumer : &group->pending,
                     consumer ? consumer->serial : first.ms, stream_key_of(&key, first));
}

struct stream_pending *stream_pending_walk_next(struct stream_pending_walk *walk)
{
    if (rank_cursor_is_at_end(&walk->cursor) ||
        (walk->consumer && rank_cursor_entry(&walk->cursor).number != walk->consumer->serial))
        return NULL;
    struct stream_pending *pending = pending_at(&walk->cursor);
    rank_cursor_next(&walk->cursor);
    return pending;
}

struct stream_id stream_group_last_pending(struct stream_group *group)
{
    struct rank_cursor cursor;
    rank_cursor_last(&cursor, &group->pending);
    return stream_pending_delivery(pending_at(&cursor)).id;
}

struct stream_consumer *stream_group_put_consumer(struct stream_group *group, struct bytes name,
                                                  struct stream_times times)
{
    struct rank_cursor cursor;
    if (!rank_cursor_find(&cursor, &group->consumers, 0, name)) {
        struct stream_consumer head = {.serial = ++group->last_serial};
        struct row *part = stream_part_create(arena_of(group), bytes_of(&head, sizeof head), name);
        rank_cursor_insert(&cursor, (struct rank_entry){0, part});
        link_by_serial(&group->consumers_by_serial, head.serial, part);
        count_records(group, stream_consumer_at(&cursor), 1);
    }
    struct stream_consumer *consumer = stream_consumer_at(&cursor);
    consumer->times = times;
    return consumer;
}

void stream_group_drop_consumer(struct stream_group *group, struct bytes name)
{
    struct rank_cursor cursor;
    if (!rank_cursor_find(&cursor, &group->consumers, 0, name))
        return;
    struct stream_consumer *consumer = stream_consumer_at(&cursor);
    for (struct stream_pending_walk walk; consumer->pending_count > 0; progress_show()) {
        stream_pending_walk_start(&walk, group, consumer, STREAM_ID_MIN);
        stream_group_drop_pending(group, stream_pending_delivery(pending_at(&walk.cursor)).id);
    }
    rank_cursor_remove(&cursor);
    unlink_by_serial(&group->consumers_by_serial, consumer->serial, STREAM_PART_OF(consumer));
    count_records(group, consumer, -1);
    free_consumer(arena_of(group), STREAM_PART_OF(consumer));
}

static void give_to(struct stream_group *group, struct stream_consumer *consumer,
                    struct stream_pending *pending)
{
    pending->consumer_serial = consumer->serial;
    link_by_serial(&group->pending_by_consumer, consumer->serial, STREAM_PART_OF(pending));
    consumer->pending_count++;
    count_records(group, consumer, 1);
}

static void take_from_owner(struct stream_group *group, const struct stream_pending *pending)
{
    struct stream_consumer *owner = stream_group_owner(group, pending);
    unlink_by_serial(&group->pending_by_consumer, owner->serial, STREAM_PART_OF(pending));
    owner->pending_count--;
    count_records(group, owner, -1);
}

void stream_group_put_pending(struct stream_group *group, struct stream_consumer *consumer,
                              struct stream_delivery delivery)
{
    struct rank_cursor cursor;
    struct stream_key room;
    struct bytes key = stream_key_of(&room, delivery.id);
    if (!rank_cursor_find(&cursor, &group->pending, delivery.id.ms, key)) {
        struct stream_pending head = {0};
        struct row *part = stream_part_create(arena_of(group), bytes_of(&head, sizeof head), key);
        rank_cursor_insert(&cursor, (struct rank_entry){delivery.id.ms, part});
        give_to(group, consumer, pending_at(&cursor));
    }
    struct stream_pending *pending = pending_at(&cursor);
    if (pending->consumer_serial != consumer->serial) {
        take_from_owner(group, pending);
        give_to(group, consumer, pending);
    }
    pending->time_ms = delivery.time_ms;
    pending->count = delivery.count;
}

void stream_group_drop_pending(struct stream_group *group, struct stream_id id)
{
    struct rank_cursor cursor;
    struct stream_key key;
    if (!rank_cursor_find(&cursor, &group->pending, id.ms, stream_key_of(&key, id)))
        return;
    struct stream_pending *pending = pending_at(&cursor);
    take_from_owner(group, pending);
    rank_cursor_remove(&cursor);
    free_pending(arena_of(group), STREAM_PART_OF(pending));
}
