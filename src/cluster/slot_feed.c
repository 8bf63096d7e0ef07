#include "cluster/slot_feed.h"

#include <baton/status.h>

#include "disk/record.h"

struct picking {
    struct slot_feed *feed;
    struct buffer *out;
    size_t key_offset, key_length; /* of the last picked row, in `out` */
};

static bool is_picked(struct slot_feed *feed, const struct record *record)
{
    if (record->type == RECORD_TABLE) {
        feed->is_in_keys = bytes_equal(record->key, bytes_of(&feed->name.table, sizeof feed->name.table)) &&
                           record->number == feed->name.generation;
        return feed->is_row_picked = false;
    }
    if (record->type >= RECORD_PUT_PART)
        return feed->is_row_picked;
    if (record->type > RECORD_KEY || !feed->is_in_keys)
        return false;
    bool is_in_slots = slot_set_has_key(feed->slots, record->key);
    feed->is_row_picked = record_names_row(record) ? is_in_slots : feed->is_row_picked;
    return is_in_slots;
}

static void put(struct picking *picking, const struct record *record)
{
    size_t key_offset = record_append(picking->out, record);
    if (record_names_row(record)) {
        picking->key_offset = key_offset;
        picking->key_length = record->key.length;
    }
}

static bool pick(void *context, struct frame_chain start, uint64_t epoch, struct bytes records,
                 bool ends_epoch)
{
    (void)start, (void)epoch;
    struct picking *picking = context;
    for (struct record record; record_take(&records, &record);)
        if (is_picked(picking->feed, &record))
            put(picking, &record);
    picking->feed->is_row_picked &= !ends_epoch;
    return true;
}

static int read_on(struct slot_feed *feed, struct storage *storage, struct buffer *out,
                   struct failure *failure)
{
    struct picking picking = {feed, .out = out};
    record_write_table(&(struct record_writer){0}, out, database_table(0), 0);
    if (feed->is_row_picked)
        put(&picking, &(struct record){.type = RECORD_KEY, .key = buffer_bytes(&feed->row_key)});
    size_t opening_length = out->length;
    int status = epoch_reader_read(&feed->reader, storage, pick, &picking, failure);
    buffer_clear(&feed->row_key);
    buffer_append_needed(&feed->row_key, bytes_of(out->data + picking.key_offset, picking.key_length));
    out->length = out->length > opening_length ? out->length : 0;
    return status;
}

int slot_feed_read(struct slot_feed *feed, struct storage *storage, struct buffer *out,
                   struct failure *failure)
{
    int status = BATON_OK;
    if (!feed->has_begun)
        status = epoch_reader_begin(&feed->reader, storage, 0, failure);
    else if (!epoch_reader_is_at_head(&feed->reader, storage))
        status = read_on(feed, storage, out, failure);
    feed->has_begun = true;
    feed->is_at_head = epoch_reader_is_at_head(&feed->reader, storage);
    return status;
}

void slot_feed_close(struct slot_feed *feed)
{
    epoch_reader_close(&feed->reader);
    buffer_free(&feed->row_key);
    *feed = (struct slot_feed){0};
}
