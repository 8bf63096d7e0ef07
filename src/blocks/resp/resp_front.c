#include "blocks/resp/resp_front.h"

#include <ctype.h>
#include <stdio.h>

#include "base/memory.h"
#include "blocks/resp/multi.h"
#include "blocks/resp/planner.h"
#include "blocks/resp/reply.h"
#include "protocol/resp_inline.h"

/* What recv answers itself runs in one piece, so it must be short. */
#define ANSWERED_BYTES_MAX (16 * KIB)

OFF_PATH static bool answer(struct call *call, command_answer *write_answer)
{
    struct request request;
    struct buffer *reply = intake_begin_reply(call->recv, call->connection, &request, 0);
    intake_end_reply(call->recv, &request, write_answer(call, reply));
    return true;
}

static int write_unknown_command(const struct call *call, struct buffer *reply)
{
    char quoted[2 * REPLY_QUOTE_BYTES_MAX] = "";
    size_t length = 0;
    struct bytes arguments = resp_request_after(&call->request, 0), argument;
    while (length < REPLY_QUOTE_BYTES_MAX && resp_arguments_next(&arguments, &argument)) {
        argument.length = MIN(argument.length, REPLY_QUOTE_BYTES_MAX - length);
        length += (size_t)snprintf(quoted + length, sizeof quoted - length, "'%.*s' ", REPLY_QUOTE(argument));
    }
    return reply_error(reply, "ERR unknown command '%.*s', with args beginning with: %s",
                       REPLY_QUOTE(call->request.leading[0]), quoted);
}

static int write_unknown_subcommand(const struct call *call, struct buffer *reply)
{
    char name[sizeof call->command->name];
    for (size_t i = 0; i < sizeof name; i++)
        name[i] = (char)toupper(call->command->name[i]);
    return reply_error(reply, "ERR unknown subcommand '%.*s'. Try %s HELP.",
                       REPLY_QUOTE(call->request.leading[1]), name);
}

enum refusal {
    ACCEPTED,
    NO_COMMAND,
    NO_SUBCOMMAND,
    WRONG_ARITY,
    NO_PASSWORD,
    NOT_IN_MULTI,
    LOADING,
    TOO_LARGE
};

/* Sets the call's command. The checks are in Redis's order. */
static enum refusal look_up(struct call *call)
{
    const struct resp_request *request = &call->request;
    const struct command *command = call->command = command_find(request->leading[0]);
    if (unlikely(!command))
        return NO_COMMAND;
    if (unlikely(command->subcommands) && request->count > 1) {
        if (!(command = command_find_subcommand(command, request->leading[1])))
            return NO_SUBCOMMAND;
        call->command = command;
    }
    if (unlikely(!command_takes(command, request->count)))
        return WRONG_ARITY;
    if (unlikely(!connection_is_authenticated(call->connection)) &&
        !(command->flags & COMMAND_NEEDS_NO_PASSWORD))
        return NO_PASSWORD;
    if (unlikely(call->session->is_in_multi) && (command->flags & COMMAND_IS_NEVER_IN_MULTI))
        return NOT_IN_MULTI;
    if (unlikely(pipeline_is_loading(call->recv->pipeline)) &&
        (!command->answer || (command->flags & COMMAND_WAITS_FOR_DATA)))
        return LOADING;
    if (unlikely(command->answer) && !(command->flags & COMMAND_ECHOES) &&
        request->arguments.length > ANSWERED_BYTES_MAX)
        return TOO_LARGE;
    return ACCEPTED;
}

static int write_refusal(const struct call *call, enum refusal refusal, struct buffer *reply)
{
    switch (refusal) {
    case NO_COMMAND:
        return write_unknown_command(call, reply);
    case NO_SUBCOMMAND:
        return write_unknown_subcommand(call, reply);
    case WRONG_ARITY:
        if (call->command->flags & COMMAND_IS_EXEC)
            return reply_error(reply,
                               "EXECABORT Transaction discarded because of: wrong number of arguments for "
                               "'exec' command");
        return reply_wrong_arity(reply, call->command->name);
    case NO_PASSWORD:
        return reply_error(reply, "NOAUTH Authentication required.");
    case NOT_IN_MULTI:
        return reply_error(reply, "ERR Command not allowed inside a transaction");
    case TOO_LARGE:
        return reply_error(reply, "ERR the arguments of '%s' are longer than %zu KiB", call->command->name,
                           ANSWERED_BYTES_MAX / KIB);
    default:
        return BATON_LOADING;
    }
}

/* A refusal dooms an open transaction, and that of EXEC ends it. */
OFF_PATH static bool refuse(struct call *call, enum refusal refusal)
{
    call->session->has_refused_in_multi = call->session->is_in_multi;
    if (call->command && (call->command->flags & COMMAND_IS_EXEC))
        multi_reset(call->session, call->recv->pipeline);

    struct request request;
    struct buffer *reply = intake_begin_reply(call->recv, call->connection, &request, 0);
    intake_end_reply(call->recv, &request, write_refusal(call, refusal, reply));
    return true;
}

/* An inline command's arguments lie in scratch memory, but other blocks will read them. */
OFF_PATH static bool stage(struct call *call)
{
    struct bytes arguments = call->request.arguments;
    arguments.data = intake_stage(call->recv, call->connection, arguments);
    if (arguments.data)
        resp_request_init(&call->request, arguments, call->request.count);
    else
        intake_reply(call->recv, call->connection, 0, BATON_BUFFERS_FULL, bytes_of(NULL, 0));
    return arguments.data;
}

OFF_PATH static bool issue_plan(struct call *call)
{
    if (!intake_admits_plan(call->recv, call->connection, command_writes(call->command)))
        return false;
    size_t key_count = (call->request.count - 1) / (unsigned)MAX(call->command->keys.step, 1);
    struct plan *plan = plan_create(call->recv->pipeline, key_count);
    planner_add(call, plan);
    intake_issue_plan(call->recv, call->connection, plan);
    return true;
}

/* A key that is too long takes the slow way, which has the error for it. */
static bool goes_alone(const struct call *call)
{
    return (!call->command->plan ||
            ((call->command->flags & COMMAND_MAY_GO_ALONE) && call->request.count == 2)) &&
           call->request.leading[1].length <= BATON_KEY_BYTES_MAX;
}

OFF_PATH static bool run_in_recv(struct call *call)
{
    if ((call->command->flags & COMMAND_IS_EXEC) && multi_can_exec(call->session))
        return multi_exec(call);
    if ((call->command->flags & COMMAND_IS_A_BARRIER) && intake_in_flight(call->connection) > 0)
        return intake_pause(call->recv, READING_AWAITS_ANSWER);
    return answer(call, call->command->answer);
}

/* False means TAKE_PAUSED. */
static bool run(struct call *call, bool is_inline)
{
    enum refusal refusal = look_up(call);
    if (unlikely(refusal != ACCEPTED))
        return refuse(call, refusal);
    if (unlikely(call->session->is_in_multi) && !(call->command->flags & COMMAND_IS_NEVER_QUEUED))
        return answer(call, multi_queue);
    if (unlikely(call->command->answer))
        return run_in_recv(call);
    if (unlikely(is_inline) && !stage(call))
        return true;
    if (unlikely(!goes_alone(call)))
        return issue_plan(call);
    struct request draft = call_key_request(call);
    return intake_issue_key(call->recv, call->connection, &draft);
}

static int write_protocol_error(struct call *call, struct buffer *reply)
{
    return reply_error(reply, "ERR Protocol error: %s", call->request.error);
}

HOT_LOOP static enum take_result take_all(struct call *call, struct buffer *scratch)
{
    struct connection *connection = call->connection;
    struct resp_parser *parser = &call->session->parser;
    struct resp_request *request = &call->request;
    for (struct bytes input; (input = intake_unread(connection)).length > 0;) {
        if (!intake_is_open(call->recv, connection))
            return TAKE_PAUSED;
        enum resp_outcome outcome =
            resp_parser_next(parser, input, connection_is_authenticated(connection), request);
        bool is_inline = outcome == RESP_INLINE;
        if (unlikely(is_inline))
            outcome = resp_inline_translate(bytes_of(input.data, request->size), scratch, request);

        if (outcome == RESP_INCOMPLETE)
            return intake_need_bytes(connection, request->size);
        if (unlikely(outcome == RESP_MALFORMED))
            answer(call, write_protocol_error);
        if (unlikely(outcome == RESP_MALFORMED || outcome == RESP_HTTP))
            return TAKE_ENDS;
        if (likely(outcome == RESP_REQUEST) && !run(call, is_inline)) {
            if (!is_inline)
                resp_parser_put_back(parser, request);
            return TAKE_PAUSED;
        }
        intake_consume(connection, request->size);
        if (unlikely(call->session->is_quitting))
            return TAKE_ENDS;
    }
    return intake_need_bytes(connection, 0);
}

static enum take_result take(struct recv *recv, struct connection *connection)
{
    struct call call = {.recv = recv, .connection = connection, .session = connection->reading.session};
    struct buffer scratch = {0};
    enum take_result result = take_all(&call, &scratch);
    if (unlikely(scratch.data))
        buffer_free(&scratch);
    return result;
}

static void close_session(struct pipeline *pipeline, struct connection *connection)
{
    struct session *session = connection->reading.session;
    multi_reset(session, pipeline);
    buffer_free(&session->name);
    free(session);
}

void resp_front_open(struct connection *connection)
{
    static const struct front_end front_end = {.take = take, .close = close_session};
    connection->is_ordered = true;
    connection->reading.front_end = &front_end;
    connection->reading.dialect = DIALECT_RESP2;
    connection->reading.session = memory_need(sizeof(struct session));
}
