/* The signals that end requests: a reply to send, and send's receipt to recv. */
#pragma once

#include <stdlib.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/quota.h"
#include "commands/message.h"
#include "runtime/signal.h"
#include "store/large_block.h"

/* When all clients together leave too much unread, one with no more than this is not to blame. */
#define REPLY_BLAMELESS_BYTES (16 * KIB)

/* The replies that one block wrote for one send block in one batch. Once it is published, send owns it. */
struct reply_chunk {
    struct buffer bytes;
    size_t references;
    size_t charged_bytes; /* to the output memory, until send takes the charge over */

    /* A part of its last reply that stays in the row, and belongs at `value_at` among the bytes. */
    struct large_block *row;
    struct bytes value;
    size_t value_at;
};

/* Stands for a run of replies to one connection, so that send's work is for each run, not for each request.
 */
struct reply {
    uint8_t kind;
    bool is_lost;      /* there was no memory to write it, so the connection can't go on */
    uint16_t answered; /* 0 if a request only gives back what it holds */
    uint32_t id;       /* of the first */
    struct connection *connection;
    struct input_buffer *input;
    uint16_t input_references;
    uint16_t credits;
    bool has_reference; /* the chunk's; `length` counts it */
    uint16_t offset;    /* a chunk takes no more replies long before this is too small */
    struct reply_chunk *chunk;
    size_t length;
    struct message *messages; /* that its commands have published: see broadcast.h */
    uint64_t epoch;           /* it reveals what was written in this one */
};

struct receipt {
    uint8_t kind;
    uint32_t answered;
    uint32_t credits;
    uint32_t input_references;
    struct connection *connection;
    struct input_buffer *input;
};

SIGNAL_LAYOUT(struct reply);
SIGNAL_LAYOUT(struct receipt);

/* For bytes that send writes itself. The caller has the one reference. */
static inline struct reply_chunk *reply_chunk_create(void)
{
    struct reply_chunk *chunk = memory_need(sizeof *chunk);
    chunk->references = 1;
    return chunk;
}

static inline void reply_chunk_release(struct reply_chunk *chunk)
{
    if (chunk && --chunk->references == 0) {
        large_block_release(chunk->row);
        buffer_free(&chunk->bytes);
        free(chunk);
    }
}
