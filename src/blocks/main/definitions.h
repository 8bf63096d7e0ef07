/* main's part in tables: it answers requests on the dictionary, and makes changes to it one at a time.
 *
 *   create, drop, drop an index:   log the new dictionary, tell the ldms, answer
 *   create an index:               the ldms build it unseen; log it, tell them to show or drop it, answer
 *
 * Only main's thread. */
#pragma once

#include <sys/queue.h>

#include "signals/outbox.h"
#include "signals/pipeline.h"
#include "signals/schema_change.h"
#include "tables/dictionary.h"

struct definitions {
    struct pipeline *pipeline;
    struct outbox *outbox;   /* main's */
    struct durable *durable; /* NULL with Durability=none */
    struct dictionary dictionary;
    uint64_t epoch; /* in which it was last logged */

    STAILQ_HEAD(, definition_request) queue; /* the first is under way */
    size_t queue_length;
    unsigned partitions_awaited;
    bool lacks_redo; /* its step is taken again when io has allocated more */
};

void definitions_init(struct definitions *definitions, struct pipeline *pipeline, struct outbox *outbox);
void definitions_destroy(struct definitions *definitions);

/* For the opcodes from BATON_WIRE_TABLE_CREATE to BATON_WIRE_INDEX_DROP. */
void definitions_on_request(struct definitions *definitions, const struct request *request);
void definitions_on_changed(struct definitions *definitions, const struct schema_changed *signal);
void definitions_on_redo_space(struct definitions *definitions);
