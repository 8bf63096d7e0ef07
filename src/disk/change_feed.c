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
    return feed->held.failed || feed->runs.failed;
}

static void hold(struct change_feed *feed, struct bytes bytes)
{
    if (!count_runs(feed) || feed->order < feed->last_held_order) {
        struct run run = {.order = feed->order, .at = feed->held.length};
        buffer_append(&feed->runs, bytes_of(&run, sizeof run));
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

static bool precedes(const struct run *one, const struct run *other)
{
    return one->order != other->order ? one->order < other->order : one->at < other->at;
}

static void sift_down(struct run *runs, size_t count, size_t parent)
{
    for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
        if (child + 1 < count && precedes(&runs[child + 1], &runs[child]))
            child++;
        if (!precedes(&runs[child], &runs[parent]))
            return;
        struct run sinking = runs[parent];
        runs[parent] = runs[child];
        runs[child] = sinking;
    }
}

/* The record's bytes. */
static struct bytes take_first(struct change_feed *feed, struct record *record)
{
    struct run *first = runs_of(feed);
    size_t at = first->at + sizeof first->order;
    struct bytes rest = bytes_of(feed->held.data + at, first->end - at);
    bool is_whole = record_take(&rest, record);
    require(is_whole);
    first->at = first->end - rest.length;
    struct bytes taken = bytes_of(feed->held.data + at, first->at - at);
    if (rest.length) {
        memcpy(&first->order, rest.data, sizeof first->order);
    } else {
        feed->runs.length -= sizeof *first;
        *first = first[count_runs(feed)];
    }
    sift_down(first, count_runs(feed), 0);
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
    for (size_t passed = 0; count_runs(feed) && has_room(feed, out) && passed < PASSED_IN_A_SLICE_MAX;) {
        struct record record;
        struct bytes bytes = take_first(feed, &record);
        if (++feed->merged <= feed->place.passed) {
            passed++;
            continue;
        }
        feed->place.passed = feed->merged;
        struct baton_wire_change change = {feed->place,
                                           record.type == RECORD_PUT ? BATON_CHANGE_PUT : BATON_CHANGE_DELETE,
                                           !count_runs(feed)};
        buffer_append(out, bytes_of(&change, sizeof change));
        buffer_append(out, bytes);
        feed->grown_bytes += feed->growth_bytes;
    }
    feed->is_whole = count_runs(feed) > 0;
    if (feed->is_whole)
        return false;
    feed->merged = feed->held.length = 0;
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
    for (size_t i = count_runs(feed) / 2; i-- > 0;)
        sift_down(runs_of(feed), count_runs(feed), i);
    return give(feed, reading->out) && has_room(feed, reading->out);
}

int change_feed_read(struct change_feed *feed, struct storage *storage, struct buffer *out,
                     struct failure *failure)
{
    int status = BATON_OK;
    feed->grown_bytes = 0;
    if (!feed->has_begun)
        status = epoch_reader_begin(&feed->reader, storage, feed->place.epoch, failure);
    else if (feed->is_whole)
        give(feed, out);
    else
        status = epoch_reader_read(&feed->reader, storage, visit, &(struct reading){feed, out}, failure);
    feed->has_begun = true;
    if (lacks_memory(feed) || out->failed) {
        failure_set(failure, "the node has no memory for the table's changes in one epoch");
        return BATON_BUFFERS_FULL;
    }
    if (!feed->is_whole)
        move_to(feed, feed->reader.start, feed->reader.epoch);
    feed->is_caught_up = !feed->is_whole && epoch_reader_is_at_head(&feed->reader, storage);
    return status;
}

void change_feed_close(struct change_feed *feed)
{
    if (!feed)
        return;
    epoch_reader_close(&feed->reader);
    buffer_free(&feed->held);
    buffer_free(&feed->runs);
    free(feed);
}
