#include "cluster/feed.h"

#include <baton/status.h>

#include "cluster/link_wire.h"

#define COPY_CHUNK_BYTES MIB

struct delivery {
    struct feed *feed;
    struct buffer *out;
};

static bool deliver(void *context, struct frame_chain start, uint64_t epoch, struct bytes records,
                    bool ends_epoch)
{
    (void)start;
    struct delivery *delivery = context;
    struct feed *feed = delivery->feed;
    struct link_piece piece = {.epoch = epoch,
                               .previous_epoch = feed->sent_epoch,
                               .committed_epoch = feed->committed_epoch,
                               .unix_ms = feed->reader.unix_ms,
                               .flags = ends_epoch ? LINK_PIECE_ENDS_CHUNK : 0};
    link_wire_write_pieces(delivery->out, LINK_EPOCH, piece, records);
    feed->record_bytes += records.length;
    feed->is_inside_epoch = !ends_epoch;
    feed->sent_epoch = ends_epoch ? epoch : feed->sent_epoch;
    return true;
}

/* Epochs that were sent from memory may not be on disk yet. */
int feed_read_epochs(struct feed *feed, struct storage *storage, struct buffer *out, struct failure *failure)
{
    feed->record_bytes = 0;
    feed->is_at_head = feed->sent_epoch >= storage->redo.epoch;
    if (feed->is_at_head)
        return BATON_OK;
    int status = feed->has_reader ? BATON_OK
                                  : epoch_reader_begin(&feed->reader, storage, feed->sent_epoch + 1, failure);
    feed->has_reader = status == BATON_OK;
    if (status == BATON_OK)
        status = epoch_reader_read(&feed->reader, storage, deliver, &(struct delivery){feed, out}, failure);
    feed->is_at_head = feed->sent_epoch >= storage->redo.epoch;
    return status;
}

static bool begin_copy(struct feed *feed, struct storage *storage, struct failure *failure)
{
    feed->copy = storage_snapshot(storage, failure);
    if (!feed->copy)
        return false;
    feed->copy->checkpoint.frames.is_for_a_client = feed->copy->redo.frames.is_for_a_client = true;
    feed->sent_epoch = storage->redo.epoch;
    feed->reader = (struct epoch_reader){
        .start = storage->redo.head, .epoch = feed->sent_epoch + 1, .unix_ms = storage->redo.unix_ms};
    return feed->has_reader = true;
}

static void end_copy(struct feed *feed)
{
    replay_close(feed->copy);
    feed->copy = NULL;
    buffer_free(&feed->records);
}

int feed_read_copy(struct feed *feed, struct storage *storage, struct buffer *out, struct failure *failure)
{
    buffer_clear(&feed->records);
    if ((!feed->copy && !begin_copy(feed, storage, failure)) ||
        !replay_read(feed->copy, &feed->records, COPY_CHUNK_BYTES, failure))
        return BATON_REFUSED;
    feed->is_at_head = feed->copy->ended;
    feed->record_bytes = feed->records.length;
    struct link_piece piece = {.epoch = feed->sent_epoch,
                               .unix_ms = feed->reader.unix_ms,
                               .flags =
                                   LINK_PIECE_ENDS_CHUNK | (feed->is_at_head ? LINK_PIECE_ENDS_COPY : 0)};
    link_wire_write_pieces(out, LINK_COPY, piece, buffer_bytes(&feed->records));
    if (feed->is_at_head)
        end_copy(feed);
    return BATON_OK;
}

uint64_t feed_position(const struct feed *feed)
{
    return feed->has_reader ? feed->reader.start.position : UINT64_MAX;
}

void feed_resume(struct feed *feed, uint64_t last_epoch)
{
    bool goes_on = feed->has_reader && !feed->copy && feed->sent_epoch == last_epoch;
    struct epoch_reader reader = {.start = feed->reader.start, .epoch = last_epoch + 1};
    feed_close(feed);
    *feed = (struct feed){.sent_epoch = last_epoch, .has_reader = goes_on, .reader = reader};
}

void feed_close(struct feed *feed)
{
    end_copy(feed);
    epoch_reader_close(&feed->reader);
    *feed = (struct feed){0};
}
