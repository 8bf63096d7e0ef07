/* How commands change a stream. Nothing here fails: the command has been admitted, or adds nothing. */
#pragma once

#include "commands/access.h"
#include "types/stream.h"

void stream_edit_apply(struct access *access, struct change change);
void stream_edit_create(struct access *access);
void stream_edit_set_counters(struct access *access, struct stream_counters counters);
void stream_edit_set_group(struct access *access, struct bytes group, struct stream_position position);
void stream_edit_create_consumer(struct access *access, struct bytes group, struct bytes name);

/* For a command that may create that consumer, move the group, and make or change that many pending entries
 * in as few records as fit them. Returns what access_claim() does. */
struct stream_claim {
    struct stream_group *group;
    struct bytes consumer;
    uint64_t added, changed;
    bool is_one_by_one; /* each takes a record */
};

int stream_edit_claim(struct access *access, struct stream_claim claim);

/* Finds or creates it, and notes that it was seen now. */
struct stream_consumer *stream_edit_meet_consumer(struct access *access, struct stream_group *group,
                                                  struct bytes name);

/* Gathers changes of one kind into few records. They show only after stream_batch_flush(), or sooner. */
struct stream_batch {
    struct access *access;
    size_t empty_length;
    struct stream_record record;
};

void stream_batch_start_ids(struct stream_batch *batch, struct access *access, enum stream_change_type type,
                            struct bytes group);
/* If it `activates`, a delivery makes now the consumer's active time. */
void stream_batch_start_deliveries(struct stream_batch *batch, struct access *access,
                                   const struct stream_group *group, const struct stream_consumer *consumer,
                                   bool activates);
void stream_batch_add_id(struct stream_batch *batch, struct stream_id id);
void stream_batch_add_delivery(struct stream_batch *batch, struct stream_delivery delivery);
void stream_batch_flush(struct stream_batch *batch);
