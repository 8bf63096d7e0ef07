/* What a RESP connection remembers between commands, and one command as recv sees it. On recv's thread. */
#pragma once

#include "blocks/recv/intake.h"
#include "blocks/recv/monitoring.h"
#include "blocks/recv/slot_gate.h"
#include "protocol/resp_parser.h"
#include "protocol/resp_reply.h"

#define REPLY_NOT_A_CLUSTER "ERR This instance has cluster support disabled"

/* What has been queued since MULTI. */
struct multi_queue {
    struct buffer commands; /* see multi.c */
    size_t charged_bytes;
    size_t part_count;
    struct task_size size;
    struct write_demand demand;
    struct slot_reach reach;
};

struct session {
    struct resp_parser parser;
    struct buffer library_name, library_version;
    const struct command *last_command;
    bool is_quitting;
    bool has_subscribed; /* ever, since its last RESET */

    uint64_t waits_since_ns; /* in WAIT; else 0 */

    bool is_in_multi;
    bool has_refused_in_multi;
    struct multi_queue queue;
    struct buffer watches; /* pointers to struct watch */
};

/* An empty one for a connection of another protocol. */
static inline const struct session *session_of(const struct connection *connection)
{
    static const struct session none;
    return connection->is_ordered ? connection->reading.session : &none;
}

static inline bool session_is_native(const struct connection *connection)
{
    return connection->reading.session && !connection->is_ordered;
}

struct session_call {
    struct recv *recv;
    struct connection *connection;
    struct session *session;
    const struct command *command;
    struct resp_request request;
    bool is_repeatable;      /* see take_repeats() in resp_front.c */
    uint8_t database;        /* SELECT changes only this, since within an EXEC it may never take effect */
    struct slot_reach reach; /* on a sharded node */
};

static inline enum resp_version session_version(const struct session_call *call)
{
    return dialect_version(call->connection->reading.dialect);
}

/* Appends a report that was built apart from the reply, such as INFO's, and frees it. */
static inline int session_reply_text(struct buffer *reply, enum resp_version version, struct buffer *text)
{
    reply_verbatim(reply, version, buffer_bytes(text));
    reply->failed |= text->failed;
    buffer_free(text);
    return BATON_OK;
}

/* For a command that has been taken, or is about to run in an EXEC. */
static inline void session_count(const struct session_call *call, const struct command *command,
                                 struct bytes arguments)
{
    counter_add(&tally_of_command(call->recv->outbox.tally, command)->calls, 1);
    if (unlikely(call->connection->reading.is_monitored))
        monitoring_show(call->recv, call->connection, command, arguments, call->database);
}

/* These two answer the call at once, and return true. */

static inline bool session_answer(struct session_call *call, command_answer *write_answer)
{
    struct request request;
    struct buffer *reply = intake_begin_reply(call->recv, call->connection, &request, 0);
    intake_end_reply(call->recv, &request, write_answer(call, reply));
    return true;
}

static inline bool session_refuse(struct session_call *call, int status)
{
    intake_reply(call->recv, call->connection, 0, status, bytes_of(NULL, 0));
    return true;
}

/* For a command that main answers, between the connection's earlier commands and its later ones. False means
 * TAKE_PAUSED. */
static inline bool session_ask_main(struct session_call *call, enum node_command command,
                                    struct bytes operands)
{
    if (!intake_await_answers(call->recv, call->connection))
        return false;
    struct request draft = {.opcode = command, .command_number = command_index_number(call->command)};
    request_set_sections(&draft, operands, bytes_of(NULL, 0));
    return call->connection->reading.awaits_idle = intake_issue(
               call->recv, call->connection, call->recv->pipeline->lasting.main, SIGNAL_NODE_REQUEST, &draft);
}
