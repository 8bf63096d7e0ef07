/* The tc block: finds the block that serves each request, and coordinates what takes more than one. */
#pragma once

#include "blocks/tc/scans.h"
#include "signals/outbox.h"
#include "signals/pipeline.h"

struct tc {
    struct block block;
    struct pipeline *pipeline;
    struct outbox outbox;
    struct transaction *transactions; /* by connection and number */
    TAILQ_HEAD(, transaction) idle;   /* those that wait for their client, longest first */
    struct scans scans;
};

struct block *tc_create(struct pipeline *pipeline, unsigned id, unsigned index);
void tc_destroy(struct block *block);

static inline struct tc *tc_of(struct block *block)
{
    return CONTAINER_OF(block, struct tc, block);
}
