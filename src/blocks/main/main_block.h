/* The main block: accepts connections, and answers what is asked of the node as a whole. It outlives a
 * reshape. */
#pragma once

#include "blocks/main/definitions.h"
#include "blocks/main/errands.h"
#include "blocks/main/group_relay.h"
#include "blocks/main/listener.h"
#include "blocks/main/snapshot.h"
#include "signals/outbox.h"
#include "signals/pipeline.h"

struct main_block {
    struct block block;
    struct pipeline *pipeline;
    struct outbox outbox;
    struct listener listener;
    struct definitions definitions;
    struct durable *durable; /* NULL with Durability=none */
    struct errands errands;
    struct group_relay group_relay;
    struct snapshot snapshot;
};

struct main_block *main_block_create(struct pipeline *pipeline);
void main_block_destroy(struct main_block *main_block);

static inline struct main_block *main_block_of(struct block *block)
{
    return CONTAINER_OF(block, struct main_block, block);
}
