/* The io block: all work on the node's files. It blocks, so it has a thread of its own, and it talks only
 * with main. An epoch is written at once; other jobs wait their turn, one each round, so none holds up redo
 * for long. */
#pragma once

#include "blocks/io/io_job.h"
#include "blocks/io/room.h"

struct io {
    struct block block;
    struct block *main;
    struct room *room;
    struct io_jobs waiting;
    struct replay *replay;
    struct buffer parts; /* a struct bytes for each part of the epoch being written */
};

void io_init(struct io *io, struct block *main, struct room *room);
void io_destroy(struct io *io);
