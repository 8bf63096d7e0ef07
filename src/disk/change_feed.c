#include "disk/change_feed.h"

#include "base/memory.h"
#include "disk/record.h"

#include <baton/status.h>
#include <stdlib.h>

#define PIECE_BYTES (256 * KIB)
#define IDLE_BYTES_MAX MIB

enum { PASSED_IN_A_SLICE_MAX = 1 << 14 };

struct run {
    uint64_t order; /* of the change at `at` */
    size_t at, end; /* among the held */
};

struct reading {
    struct change_feed *feed;
    struct buffer *out;
};

struct change_feed *change_feed_open(baton_place place)
{
    struct change_feed *feed = memory_need(sizeof *feed);
    feed->place = place;
    feed->has_begun = place.redo[0] != 0;
    feed->reader.start = (struct frame_chain){place.redo[0], place.redo[1], place.redo[2]};
    feed->reader.epoch = place.epoch;
    return feed;
}

static struct run *runs_of(const struct change_feed *feed)
{
    return (void *)feed->runs.data;
}

static size_t count_runs(const struct change_feed *feed)
{
    return feed->runs.length / sizeof(struct run);
}

static bool lacks_memory(const struct change_feed *feed)
{
    return feed->held.failed || feed->runs.failed || feed->heap_room.failed;
}

static void hold(struct change_feed *feed, struct bytes bytes)
{
    if (!count_runs(feed) || feed->order < feed->last_held_order) {
        struct run run = {.order = feed->order, .at = feed->held.length};
        buffer_append(&feed->runs, bytes_of(&run, sizeof run));
        buffer_append(&feed->heap_room, bytes_of(&(void *){NULL}, sizeof(void *)));
    }
    feed->last_held_order = feed->order;
    buffer_append(&feed->held, bytes_of(&feed->order, sizeof feed->order));
    buffer_append(&feed->held, bytes);
    if (!lacks_memory(feed))
        runs_of(feed)[count_runs(feed) - 1].end = feed->held.length;
}

static void hold_tables_changes(struct change_feed *feed, struct bytes records)
{
    uint32_t table = (uint32_t)feed->place.table;
    struct record record;
    for (const uint8_t *at = records.data; record_take(&records, &record); at = records.data) {
        if (record.type == RECORD_TABLE)
            feed->is_in_table =
                record.key.length == sizeof table && !memcmp(record.key.data, &table, sizeof table);
        else if (record.type == RECORD_ORDER)
            feed->order = record.number;
        else if (feed->is_in_table && (record.type == RECORD_PUT || record.type == RECORD_DELETE))
            hold(feed, bytes_of(at, (size_t)(records.data - at)));
    }
}

static bool comes_first(const void *context, const void *a, const void *b)
{
    (void)context;
    const struct run *one = a, *other = b;
    return one->order != other->order ? one->order < other->order : one->at < other->at;
}

/* The runs no longer move, now that their epoch is whole. */
static void begin_merge(struct change_feed *feed)
{
    feed->heap = (struct merge_heap){(void *)feed->heap_room.data, count_runs(feed)};
    for (size_t i = 0; i < feed->heap.count; i++)
        feed->heap.streams[i] = &runs_of(feed)[i];
    merge_heap_order(&feed->heap, comes_first, NULL);
}

static bool is_merging(const struct change_feed *feed)
{
    return feed->heap.count > 0;
}

/* The record's bytes. */
static struct bytes take_first(struct change_feed *feed, struct record *record)
{
    struct run *first = feed->heap.streams[0];
    size_t at = first->at + sizeof first->order;
    struct bytes rest = bytes_of(feed->held.data + at, first->end - at);
    bool is_whole = record_take(&rest, record);
    require(is_whole);
    first->at = first->end - rest.length;
    struct bytes taken = bytes_of(feed->held.data + at, first->at - at);
    if (rest.length)
        memcpy(&first->order, rest.data, sizeof first->order);
    merge_heap_update(&feed->heap, rest.length == 0, comes_first, NULL);
    return taken;
}

static void move_to(struct change_feed *feed, struct frame_chain start, uint64_t epoch)
{
    baton_place *place = &feed->place;
    *place = (baton_place){.epoch = epoch,
                           .passed = epoch == place->epoch ? place->passed : 0,
                           .redo = {start.stream, start.position, start.previous},
                           .table = place->table};
}

static bool has_room(const struct change_feed *feed, const struct buffer *out)
{
    return out->length + feed->grown_bytes < PIECE_BYTES;
}

/* True once the whole epoch is given. */
static bool give(struct change_feed *feed, struct buffer *out)
{
    for (size_t passed = 0; is_merging(feed) && has_room(feed, out) && passed < PASSED_IN_A_SLICE_MAX;) {
        struct record record;
        struct bytes bytes = take_first(feed, &record);
        if (++feed->merged <= feed->place.passed) {
            passed++;
            continue;
        }
        feed->place.passed = feed->merged;
        struct baton_wire_change change = {feed->place,
                                           record.type == RECORD_PUT ? BATON_CHANGE_PUT : BATON_CHANGE_DELETE,
                                           !is_merging(feed)};
        buffer_append(out, bytes_of(&change, sizeof change));
        buffer_append(out, bytes);
        feed->grown_bytes += feed->growth_bytes;
    }
    if (is_merging(feed))
        return false;
    feed->merged = feed->held.length = feed->runs.length = feed->heap_room.length = 0;
    if (feed->held.capacity > IDLE_BYTES_MAX)
        buffer_free(&feed->held);
    return true;
}

static bool visit(void *context, struct frame_chain start, uint64_t epoch, struct bytes records,
                  bool ends_epoch)
{
    struct reading *reading = context;
    struct change_feed *feed = reading->feed;
    hold_tables_changes(feed, records);
    if (!ends_epoch)
        return true;
    if (lacks_memory(feed))
        return false;
    feed->is_in_table = false;
    feed->order = 0;
    move_to(feed, start, epoch);
    begin_merge(feed);
    return give(feed, reading->out) && has_room(feed, reading->out);
}

int change_feed_read(struct change_feed *feed, struct storage *storage, struct buffer *out,
                     struct failure *failure)
{
    int status = BATON_OK;
    feed->grown_bytes = 0;
    if (!feed->has_begun)
        status = epoch_reader_begin(&feed->reader, storage, feed->place.epoch, failure);
    else if (is_merging(feed))
        give(feed, out);
    else
        status = epoch_reader_read(&feed->reader, storage, visit, &(struct reading){feed, out}, failure);
    feed->has_begun = true;
    if (lacks_memory(feed) || out->failed) {
        failure_set(failure, "the node has no memory for the table's changes in one epoch");
        return BATON_BUFFERS_FULL;
    }
    if (!is_merging(feed))
        move_to(feed, feed->reader.start, feed->reader.epoch);
    feed->is_caught_up = !is_merging(feed) && epoch_reader_is_at_head(&feed->reader, storage);
    return status;
}

void change_feed_close(struct change_feed *feed)
{
    if (!feed)
        return;
    epoch_reader_close(&feed->reader);
    buffer_free(&feed->held);
    buffer_free(&feed->runs);
    buffer_free(&feed->heap_room);
    free(feed);
}
