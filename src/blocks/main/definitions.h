/* main's part in tables: it answers requests on the dictionary, and makes changes to it one at a time.
 *
 *   1. It logs the new dictionary. A new index of a table that exists is *unbuilt* in it.
 *   2. If there are new unique indexes, all ldms define their entries: any may get one from any other.
 *   3. The ldms take the new schema, and build an unbuilt index, which no client sees yet.
 *   4. If that succeeds, it logs the index as built, and else forgets it. The ldms take that schema.
 *   5. It answers.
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

    STAILQ_HEAD(, definition_request) queue;    /* the first is under way */
    STAILQ_HEAD(, definition_request) listings; /* they wait until all ldms know what they would show */
    size_t queue_length, listing_count;
    unsigned partitions_awaited;
    bool lacks_redo; /* its step is taken again when io has allocated more */
};

void definitions_init(struct definitions *definitions, struct pipeline *pipeline, struct outbox *outbox);
void definitions_destroy(struct definitions *definitions);

/* For the opcodes from BATON_WIRE_TABLE_CREATE to BATON_WIRE_TABLE_RENAME. */
void definitions_on_request(struct definitions *definitions, const struct request *request);
void definitions_on_changed(struct definitions *definitions, const struct schema_changed *signal);
void definitions_on_redo_space(struct definitions *definitions);
