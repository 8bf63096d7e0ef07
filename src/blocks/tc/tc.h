/* The tc block: finds the block that serves each request, and coordinates what takes more than one. A plain
 * request passes through and leaves nothing here. Tasks that need several ldms gather in an *open batch*,
 * which is posted before tc turns to other signals. Only its own thread. */
#pragma once

#include "blocks/tc/scans.h"
#include "signals/outbox.h"
#include "signals/pipeline.h"

struct tc {
    struct block block;
    struct pipeline *pipeline;
    struct outbox outbox;
    bool has_several_ldms;
    struct ticket_follower follower;
    struct buffer gathered; /* the requests of the open batch */
    uint64_t batch_number;  /* of that batch, from 1 */

    struct key_table transactions;           /* by connection and number */
    TAILQ_HEAD(, transaction) idle;          /* those that wait for their client, longest first */
    TAILQ_HEAD(, transaction) ready;         /* those with an operation that has waited, and may start now */
    STAILQ_HEAD(, transaction) lacking_redo; /* their commits wait for io to allocate */
    struct scans scans;
};

struct block *tc_create(struct pipeline *pipeline, unsigned id, unsigned index);
void tc_destroy(struct block *block);

static inline void tc_follow_tickets(struct tc *tc)
{
    tickets_follow(&tc->follower, &tc->pipeline->shape->tickets, &tc->block);
}

/* Before it routes what may make a RESP request wait: see admission.h. Any batch that has not seen the
 * obstacle then stands before it on every ldm. */
void tc_add_obstacle(struct tc *tc);

/* When a transaction or a scan ends that has waited for its client since then. */
static inline uint64_t tc_idle_limit_ns(const struct tc *tc, uint64_t since_ns)
{
    uint32_t timeout_ms = tc->pipeline->settings->inactive_timeout_ms;
    return timeout_ms ? since_ns + timeout_ms * NS_PER_MS : CLOCK_NEVER;
}

static inline struct tc *tc_of(struct block *block)
{
    return CONTAINER_OF(block, struct tc, block);
}
