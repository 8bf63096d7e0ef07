/* The send block: gathers the replies of many blocks, and writes each socket with one system call. It floats
 * between threads, one at a time: runtime/send_duty.h.
 *
 * A reply is put in order (ordering.h), appended to its connection's output (output.h), and answered with a
 * receipt to recv. It leaves only when its epoch is on disk, and in a group only while the node has its
 * leases. enum writing_state says what a connection waits for, and each state but the idle one has a queue
 * here.
 *
 * send always empties its channels, so a client that doesn't read holds up nobody. Instead it closes a
 * connection whose output passes ClientOutputLimit, and those with the most output when all together pass
 * their share of ClientBufferMemory. */
#pragma once

#include "signals/connection.h"
#include "signals/pipeline.h"
#include "signals/reply.h"

struct send {
    struct block block;
    struct pipeline *pipeline;
    struct tally *tally;
    struct connection_queue queues[WRITING_STATE_COUNT]; /* all but the idle ones */
    uint64_t durable_epoch;
    bool lets_next_epoch_go_first;
    bool has_let_an_epoch_go_first;          /* since sockets were last written */
    size_t gathered_replies, gathered_bytes; /* since sockets were last written */
    uint64_t gathering_since_ns, written_ns;
    size_t unsent_bytes, charged_bytes; /* the second is what the shared quota was last told */
    struct receipt *receipt;            /* the last one of this turn, which a next may join */
    struct topic_table *topics;         /* its own */
    uint64_t served_ticket;
    size_t pushed_sockets; /* that messages have made due since sockets were last written */
    uint64_t pause_end_ns;
    uint64_t next_warning_ns; /* about a client that has not logged in */
};

struct block *send_create(struct pipeline *pipeline, unsigned id, unsigned index);
void send_destroy(struct block *block);

/* For a reshape or a stop, while the threads stand still. */
void send_give_up_connection(struct block *block, struct connection *connection);
void send_adopt(struct block *block, struct connection *connection);
/* For a connection that no send block has. */
void send_free_output(struct connection *connection);

/* The rest is for this folder. */

void send_take_reply(struct send *send, struct reply reply);
/* Appends bytes that answer no request. The caller keeps its reference to their chunk. */
void send_push(struct send *send, struct connection *connection, const struct reply *push);
/* For a signal that may bring any amount of bytes: writes or drops, so that they don't pile up meanwhile. */
void send_limit_backlog(struct send *send);
