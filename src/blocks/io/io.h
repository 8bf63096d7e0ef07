/* The io block: all work on the node's files. It blocks, so it has a thread of its own, and it talks only
 * with log, main and rep. What writers wait for is done at once; other jobs wait their turn, one each round,
 * so none holds up redo for long. */
#pragma once

#include "blocks/io/allocator.h"
#include "blocks/io/dir_monitor.h"
#include "signals/io_job.h"

struct io {
    struct block block;
    struct pipeline *pipeline;
    struct allocator allocator; /* it has the storage */
    struct dir_monitor monitor;
    struct io_jobs waiting;
    struct replay *replay;
    struct buffer parts; /* a struct bytes for each part of the epoch being written */
};

static inline struct io *io_of(struct block *block)
{
    return CONTAINER_OF(block, struct io, block);
}

struct block *io_create(struct pipeline *pipeline);
/* Looks whether the files are still there, and goes on doing so from time to time. */
void io_inspect(struct block *block);
/* For a clean stop: removes what an unfinished checkpoint has written. */
void io_finish(struct block *block);
void io_destroy(struct block *block);
