/* How a block answers requests. It writes each reply in the client's own dialect, so send only moves bytes.
 * Each block that answers has an outbox, and calls outbox_seal() before it flushes. */
#pragma once

#include <baton/status.h>
#include <baton/wire.h>

#include "base/quota.h"
#include "signals/connection.h"
#include "signals/reply.h"
#include "signals/tallies.h"

struct outbox {
    struct block *block;
    struct tally *tally;           /* that block's */
    const struct command *command; /* that recv is answering by itself, or NULL */
    struct block *send;            /* whom the chunk is for; NULL if there is none */
    struct reply_chunk *chunk;
    struct reply *run; /* the last signal, which a next reply may join */
    size_t reply_at;
    struct message *last_message; /* of the run, if it has any */

    /* Who filled the last chunks of this turn, and with how much. */
    const struct connection *filler;
    size_t filled_bytes;

    /* Of the last reply, which the next is likely to resemble. */
    size_t last_length;
    bool had_reference;
};

void outbox_init(struct outbox *outbox, struct block *block, struct tallies *tallies);
void outbox_seal(struct outbox *outbox);

/* Append the reply's body to the buffer, and use the outbox for nothing else until outbox_end(). In RESP, a
 * status other than BATON_OK replaces the body by that error. A long one may end the turn. */
struct buffer *outbox_begin(struct outbox *outbox, const struct request *request);
void outbox_end(struct outbox *outbox, const struct request *request, int status, uint64_t epoch);

/* Right after outbox_end(): the messages travel with that reply. */
void outbox_attach(struct outbox *outbox, struct messages messages);

/* For a request that has no reply yet after all. */
void outbox_cancel(struct outbox *outbox);

/* One part of the body may stay in its row, whose hold this takes over. It belongs at that place among the
 * buffer's bytes. */
void outbox_append_reference(struct outbox *outbox, struct large_block *row, struct bytes value, size_t at);

void outbox_reply(struct outbox *outbox, const struct request *request, int status, struct bytes body,
                  uint64_t epoch);

static inline void outbox_refuse(struct outbox *outbox, const struct request *request, int status)
{
    outbox_reply(outbox, request, status, bytes_of(NULL, 0), 0);
}

/* With the reason in words, in any dialect. */
void outbox_refuse_for(struct outbox *outbox, const struct request *request, int status, const char *reason);

/* For a copy of a request that will wait, so that it holds up nobody. The first gives back its credit; the
 * second its sections too, which the caller has copied or no longer needs. Both may be repeated. */
void outbox_return_credit(struct outbox *outbox, struct request *request);
void outbox_detach(struct outbox *outbox, struct request *request);
