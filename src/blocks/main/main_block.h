/* The main block: accepts connections, and answers what is asked of the node as a whole. It outlives a
 * reshape. */
#pragma once

#include "blocks/main/definitions.h"
#include "blocks/main/listener.h"
#include "blocks/main/snapshot.h"
#include "signals/outbox.h"
#include "signals/pipeline.h"

struct reshape_in_progress {
    bool is_active;
    struct request request;
    char *layout;
    /* The reshaper's thread writes the two after this one, and then sets it. */
    atomic_bool has_ended;
    int status;
    char *answer;
};

struct main_block {
    struct block block;
    struct pipeline *pipeline;
    struct outbox outbox;
    struct listener listener;
    struct definitions definitions;
    struct durable *durable; /* NULL with Durability=none */
    struct reshape_in_progress reshape;
    struct snapshot snapshot;
};

struct main_block *main_block_create(struct pipeline *pipeline);
void main_block_destroy(struct main_block *main_block);

/* Any thread. Takes over `answer`: JSON with BATON_OK, and else the reason. */
void main_block_finish_reshape(struct main_block *main_block, int status, char *answer);

static inline struct main_block *main_block_of(struct block *block)
{
    return CONTAINER_OF(block, struct main_block, block);
}
