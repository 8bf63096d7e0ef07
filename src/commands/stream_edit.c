#include "commands/stream_edit.h"

#include "base/progress.h"

enum {
    /* A pending entry's block, and its places in two trees. */
    PENDING_MEMORY_BYTES = 112,
    /* Workers must be able to empty the queues of a full node, so a group may always have this many consumers
     * and pending entries. */
    GROUP_PARTS_GRANTED = 1024,
    DELIVERIES_IN_A_RECORD_MIN =
        (STREAM_RECORD_BYTES_MAX - STREAM_NAME_BYTES_MAX) / STREAM_DELIVERY_BYTES_MAX - 2,
    /* For a new consumer, the group's position, and a last part of the deliveries and acknowledgements. */
    FURTHER_RECORDS = 4,
};

void stream_edit_apply(struct access *access, struct change change)
{
    int status = access_change(access, &change);
    require(status == BATON_OK);
}

void stream_edit_create(struct access *access)
{
    stream_edit_apply(access, (struct change){CHANGE_PUT, ROW_STREAM, .is_large = true});
}

void stream_edit_set_counters(struct access *access, struct stream_counters counters)
{
    struct stream_record record;
    stream_record_counters(&record, counters);
    stream_edit_apply(access, record.change);
}

void stream_edit_set_group(struct access *access, struct bytes group, struct stream_position position)
{
    struct stream_record record;
    stream_record_group(&record, group, position);
    stream_edit_apply(access, record.change);
}

void stream_edit_create_consumer(struct access *access, struct bytes group, struct bytes name)
{
    struct stream_record record;
    stream_record_consumer(&record, group, name,
                           (struct stream_times){access_now_ms(access), STREAM_UNKNOWN});
    stream_edit_apply(access, record.change);
    access_announce(access, EVENT_STREAM, "xgroup-createconsumer");
}

int stream_edit_claim(struct access *access, struct stream_claim claim)
{
    uint64_t deliveries = claim.added + claim.changed;
    uint64_t records =
        FURTHER_RECORDS + (claim.is_one_by_one ? deliveries : deliveries / DELIVERIES_IN_A_RECORD_MIN);
    size_t record_bytes = RECORD_HEADER_BYTES + RECORD_NUMBER_BYTES + stream_group_name(claim.group).length +
                          claim.consumer.length + STREAM_CONSUMER_HEAD_BYTES_MAX;
    struct growth growth = {.redo_bytes = access->key.length + records * record_bytes +
                                          deliveries * STREAM_DELIVERY_BYTES_MAX};
    if (claim.group->size.parts + claim.added > GROUP_PARTS_GRANTED) {
        growth.memory_bytes = claim.added * PENDING_MEMORY_BYTES;
        if (!stream_group_find_consumer(claim.group, claim.consumer))
            growth.memory_bytes += PENDING_MEMORY_BYTES + claim.consumer.length;
    }
    return access_claim(access, growth);
}

/* The time is logged only with the consumer's next delivery, so that a read that finds nothing costs no disk
 * write. */
struct stream_consumer *stream_edit_meet_consumer(struct access *access, struct stream_group *group,
                                                  struct bytes name)
{
    struct stream_consumer *consumer = stream_group_find_consumer(group, name);
    if (!consumer) {
        stream_edit_create_consumer(access, stream_group_name(group), name);
        return stream_group_find_consumer(group, name);
    }
    consumer->times.seen_ms = access_now_ms(access);
    return consumer;
}

void stream_batch_start_ids(struct stream_batch *batch, struct access *access, enum stream_change_type type,
                            struct bytes group)
{
    stream_record_ids(&batch->record, type, group);
    batch->access = access;
    batch->empty_length = 0;
}

void stream_batch_start_deliveries(struct stream_batch *batch, struct access *access,
                                   const struct stream_group *group, const struct stream_consumer *consumer,
                                   bool activates)
{
    struct stream_times times = consumer->times;
    if (activates)
        times.active_ms = access_now_ms(access);
    stream_record_consumer(&batch->record, stream_group_name(group), stream_consumer_name(consumer), times);
    batch->access = access;
    batch->empty_length = batch->record.change.value.length;
}

void stream_batch_add_id(struct stream_batch *batch, struct stream_id id)
{
    stream_record_add_id(&batch->record, id);
    if (stream_record_is_full(&batch->record))
        stream_batch_flush(batch);
}

void stream_batch_add_delivery(struct stream_batch *batch, struct stream_delivery delivery)
{
    stream_record_add_delivery(&batch->record, delivery);
    if (stream_record_is_full(&batch->record))
        stream_batch_flush(batch);
}

void stream_batch_flush(struct stream_batch *batch)
{
    if (batch->record.change.value.length == batch->empty_length)
        return;
    stream_edit_apply(batch->access, batch->record.change);
    batch->record.change.value.length = batch->empty_length;
    progress_show();
}
