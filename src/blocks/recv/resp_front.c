#include "blocks/recv/resp_front.h"

#include <ctype.h>
#include <stdio.h>

#include "base/memory.h"
#include "blocks/recv/blocked_clients.h"
#include "blocks/recv/group_gate.h"
#include "blocks/recv/multi.h"
#include "blocks/recv/sentinel.h"
#include "blocks/recv/session_commands.h"
#include "blocks/recv/subscribing.h"
#include "commands/blocking.h"
#include "commands/command_index.h"
#include "protocol/resp_inline.h"
#include "script/script_commands.h"

/* What recv answers itself runs in one piece, so it must be short. */
#define ANSWERED_BYTES_MAX (16 * KIB)

__attribute__((constructor)) static void index_commands(void)
{
    command_index_add(SCRIPT_COMMANDS);
    command_index_add(SESSION_COMMANDS);
}

static int write_unknown_command(const struct session_call *call, struct buffer *reply)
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

static int write_unknown_subcommand(const struct session_call *call, struct buffer *reply)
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
    NO_RIGHT,
    NOT_IN_MULTI,
    SUBSCRIBED,
    LOADING,
    NOT_PRIMARY,
    TOO_FEW_COPIES,
    CROSSES_SLOTS,
    MOVED,
    HELD, /* not refused, but not taken yet */
    TOO_LARGE
};

/* All but those that name any number of keys or channels, or bring a value. */
static bool must_be_short(const struct command *command)
{
    return !(command->traits & COMMAND_ECHOES) && !command_has_keys(command) &&
           strcmp(command->group, "pubsub") != 0;
}

NOT_INLINED static enum user_verdict judge(const struct session_call *call)
{
    return user_judge(call->connection->user, call->command, resp_request_after(&call->request, 0),
                      call->request.count);
}

/* Whether a subscription names only Sentinel's channels, which a backup serves too. It gets no other
 * messages, so there `*` can only mean those. */
static bool listens_to_sentinel(const struct session_call *call)
{
    bool is_backup = membership_follows(call->recv->pipeline->membership);
    struct bytes names = resp_request_after(&call->request, 0);
    for (struct bytes name; resp_arguments_next(&names, &name);)
        if (!sentinel_has_channel(name) && !(is_backup && bytes_equal(name, bytes_of_string("*"))))
            return false;
    return true;
}

static enum data_need need_of(const struct session_call *call)
{
    const struct command *command = call->command;
    unsigned traits = command->traits;
    if ((traits & COMMAND_WRITES) || ((traits & COMMAND_IS_EXEC) && call->session->queue.demand.writes))
        return NEEDS_COPIES;
    if (unlikely(traits & (COMMAND_PUBLISHES | COMMAND_SUBSCRIBES)))
        return (traits & COMMAND_SUBSCRIBES) && listens_to_sentinel(call) ? NEEDS_NO_DATA : NEEDS_PRIMARY;
    if (unlikely(command->blocking) &&
        command->blocking->timeout_ms(resp_request_after(&call->request, 0)) != BLOCKING_NEVER)
        return NEEDS_PRIMARY;
    if (likely(command->run) || (traits & COMMAND_IS_EXEC) || command_has_keys(command))
        return NEEDS_ROWS;
    return (traits & COMMAND_WAITS_FOR_DATA) && (traits & COMMAND_IS_ADMIN) ? NEEDS_FILES : NEEDS_NO_DATA;
}

static enum refusal refusal_for(int status)
{
    switch (status) {
    case BATON_OK:
        return ACCEPTED;
    case BATON_NOT_PRIMARY:
        return NOT_PRIMARY;
    case BATON_TOO_FEW_COPIES:
        return TOO_FEW_COPIES;
    case BATON_OTHER_GROUP:
        return MOVED;
    case INTAKE_PAUSES:
        return HELD;
    default:
        return LOADING;
    }
}

/* As in Redis Cluster, every node has all messages, and a backup answers what names no key. */
static enum data_need need_in_cluster(const struct session_call *call)
{
    unsigned traits = call->command->traits;
    if (traits & (COMMAND_PUBLISHES | COMMAND_SUBSCRIBES))
        return NEEDS_NO_DATA;
    enum data_need need = need_of(call);
    return need == NEEDS_ROWS && call->reach.kind == REACHES_NO_SLOT ? NEEDS_FILES : need;
}

static enum refusal check_slots(struct session_call *call)
{
    bool runs_queue = (call->command->traits & COMMAND_IS_EXEC) && !call->session->has_refused_in_multi;
    call->reach =
        runs_queue ? call->session->queue.reach
                   : slot_reach_of(call->command, resp_request_after(&call->request, 0), call->request.count);
    /* A watched key may be of any slot. */
    call->reach.has_any_key |= runs_queue && call->session->watches.length > 0;
    if (call->reach.kind == REACHES_SEVERAL_SLOTS)
        return CROSSES_SLOTS;
    int status = slot_gate_check(call->recv, call->reach);
    if (status == BATON_OK || status == BATON_OTHER_GROUP) {
        int group_status = group_gate_check(call->recv, call->connection, need_in_cluster(call));
        status = status == BATON_OK || group_status == INTAKE_PAUSES ? group_status : status;
    }
    return status == BATON_NOT_PRIMARY && call->reach.kind == REACHES_ONE_SLOT ? MOVED : refusal_for(status);
}

/* For a node that is loading or in a group. */
NOT_INLINED static enum refusal check_node_state(struct session_call *call)
{
    const struct command *command = call->command;
    if (unlikely(pipeline_is_loading(call->recv->pipeline)) &&
        (command->run || (command->traits & COMMAND_WAITS_FOR_DATA)))
        return LOADING;
    if (call->recv->pipeline->sharding)
        return check_slots(call);
    if (likely(group_gate_is_open(call->recv, call->connection)))
        return ACCEPTED;
    return refusal_for(group_gate_check(call->recv, call->connection, need_of(call)));
}

/* Sets the call's command. The checks are in Redis's order. */
static enum refusal look_up(struct session_call *call)
{
    const struct resp_request *request = &call->request;
    const struct command *command = call->command = command_index_find(request->leading[0]);
    if (unlikely(!command))
        return NO_COMMAND;
    if (unlikely(command->subcommands) && request->count > 1) {
        if (!(command = command_index_find_subcommand(command, request->leading[1])))
            return NO_SUBCOMMAND;
        call->command = command;
    }
    if (unlikely(!command_takes(command, request->count)))
        return WRONG_ARITY;
    if (unlikely(!call->connection->reading.may_do_all) && !(command->traits & COMMAND_NEEDS_NO_PASSWORD) &&
        (!call->connection->user || judge(call) != USER_MAY))
        return call->connection->user ? NO_RIGHT : NO_PASSWORD;
    if (unlikely(call->session->is_in_multi) && (command->traits & COMMAND_IS_NEVER_IN_MULTI))
        return NOT_IN_MULTI;
    if (subscribing_restricts(call) && !(command->traits & COMMAND_SUITS_SUBSCRIBERS))
        return SUBSCRIBED;
    if (unlikely(!command->run) && request->arguments.length > ANSWERED_BYTES_MAX && must_be_short(command))
        return TOO_LARGE;
    return unlikely(pipeline_is_guarded(call->recv->pipeline)) ? check_node_state(call) : ACCEPTED;
}

static int write_refusal(const struct session_call *call, enum refusal refusal, struct buffer *reply)
{
    switch (refusal) {
    case NO_COMMAND:
        return write_unknown_command(call, reply);
    case NO_SUBCOMMAND:
        return write_unknown_subcommand(call, reply);
    case WRONG_ARITY:
        if (call->command->traits & COMMAND_IS_EXEC)
            return reply_error(reply,
                               "EXECABORT Transaction discarded because of: wrong number of arguments for "
                               "'exec' command");
        return reply_wrong_arity(reply, call->command->name);
    case NO_PASSWORD:
        return reply_error(reply, "NOAUTH Authentication required.");
    case NO_RIGHT:
        return user_write_refusal(call->connection->user, call->command, judge(call), "NOPERM", reply);
    case NOT_IN_MULTI:
        return reply_error(reply, "ERR Command not allowed inside a transaction");
    case SUBSCRIBED:
        return reply_error(reply,
                           "ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / "
                           "RESET are allowed in this context",
                           call->command->name);
    case TOO_LARGE:
        return reply_error(reply, "ERR the arguments of '%s' are longer than %zu KiB", call->command->name,
                           ANSWERED_BYTES_MAX / KIB);
    case NOT_PRIMARY:
        if (need_of(call) == NEEDS_COPIES)
            return BATON_NOT_PRIMARY;
        return reply_error(reply, "READONLY This node is a backup; use the primary%s.",
                           need_of(call) == NEEDS_ROWS ? ", or send READONLY to read here" : "");
    case TOO_FEW_COPIES:
        return BATON_TOO_FEW_COPIES;
    case CROSSES_SLOTS:
        return reply_error(reply, "CROSSSLOT Keys in request don't hash to the same slot");
    case MOVED:
        return sharding_write_redirection(call->recv->pipeline->sharding, call->reach.slot, reply);
    default:
        return BATON_LOADING;
    }
}

/* A refusal dooms an open transaction, and that of EXEC ends it. */
OFF_PATH static bool refuse(struct session_call *call, enum refusal refusal)
{
    if (refusal == HELD)
        return false;
    call->session->has_refused_in_multi = call->session->is_in_multi;
    if (call->command && (call->command->traits & COMMAND_IS_EXEC))
        multi_reset(call->session, call->recv->pipeline, call->recv);

    if (call->command && refusal != NO_SUBCOMMAND)
        counter_add(&tally_of_command(call->recv->outbox.tally, call->command)->rejected, 1);
    call->recv->outbox.command = NULL;
    struct request request;
    struct buffer *reply = intake_begin_reply(call->recv, call->connection, &request, 0);
    intake_end_reply(call->recv, &request, write_refusal(call, refusal, reply));
    return true;
}

/* An inline command's arguments lie in scratch memory, but other blocks will read them. */
OFF_PATH static bool stage(struct session_call *call)
{
    struct bytes arguments = call->request.arguments;
    arguments.data = intake_stage(call->recv, call->connection, arguments);
    if (arguments.data)
        resp_request_init(&call->request, arguments, call->request.count);
    else
        session_refuse(call, BATON_BUFFERS_FULL);
    return arguments.data;
}

static int write_timeout(struct session_call *call, struct buffer *reply)
{
    return reply_null_array(reply, session_version(call));
}

NOT_INLINED static bool issue_task(struct session_call *call)
{
    struct pipeline *pipeline = call->recv->pipeline;
    struct bytes arguments = resp_request_after(&call->request, 0);
    uint32_t count = call->request.count;
    struct write_demand demand = {0};
    write_demand_add(&demand, call->command, arguments, count);
    int status = intake_admit_task(call->recv, call->connection, &demand);
    if (unlikely(status != BATON_OK))
        return status != INTAKE_PAUSES && session_refuse(call, status);

    int64_t timeout_ms =
        unlikely(call->command->blocking) ? call->command->blocking->timeout_ms(arguments) : BLOCKING_NEVER;
    if (unlikely(timeout_ms != BLOCKING_NEVER) && blocked_clients_has_left(call->connection))
        return session_answer(call, write_timeout);
    /* One that blocks must not keep the input buffer alive. */
    struct task_size size = {.commands = 1,
                             .keys = command_key_count_max(call->command, count),
                             .argument_bytes = timeout_ms == BLOCKING_NEVER ? 0 : arguments.length};
    uint8_t *copy;
    struct task *task = task_create(pipeline, size, &copy);
    if (unlikely(!task))
        return session_refuse(call, BATON_BUFFERS_FULL);
    if (unlikely(size.argument_bytes)) {
        arguments.data = memcpy(copy, arguments.data, arguments.length);
        task->may_block = true;
        blocked_clients_begin(call->recv, call->connection, timeout_ms);
    }
    task->command = call->command;
    command_list_add(&task->list, &pipeline->store, call->command, arguments, count, call->database);
    intake_issue_task(call->recv, call->connection, task, &demand);
    return true;
}

static bool issue_on_key(const struct session_call *call, struct bytes key, struct bytes rest)
{
    struct request draft = {.opcode = (uint16_t)(call->command - COMMANDS),
                            .table = database_table(call->database),
                            .argument_count = call->request.count - 2};
    request_set_sections(&draft, key, rest);
    return intake_issue_key(call->recv, call->connection, &draft, call->command->traits);
}

/* Whether it goes as a plain request, and not as a task. No blocking command does. One whose key is too long
 * goes as a task, which has the error for it. */
static bool is_on_one_key(const struct session_call *call)
{
    const struct command *command = call->command;
    return (command->keys.last == 1 ? !command->keys.count_at && !(command->options & OPTION_IN_ANY_DATABASE)
                                    : command->parts == PARTS_AS_SUM && call->request.count == 2) &&
           call->request.leading[1].length <= BATON_KEY_BYTES_MAX;
}

NOT_INLINED static bool run_in_recv(struct session_call *call, bool is_inline)
{
    const struct command *command = call->command;
    if ((command->traits & COMMAND_PASSES_OPERANDS) && is_inline && !stage(call))
        return true;
    if (command->issue)
        return command->issue(call);
    if ((command->traits & COMMAND_IS_A_BARRIER) && !intake_await_answers(call->recv, call->connection))
        return false;
    bool is_timed = !(command->traits & COMMAND_IS_NEVER_QUEUED);
    uint64_t started_ns = is_timed ? worker_read_clock(call->recv->block.worker) : 0;
    session_answer(call, command->answer);
    if (is_timed)
        stopwatch_count(&call->recv->stopwatch,
                        &(struct slow_command){call->connection, command,
                                               .arguments = resp_request_after(&call->request, 0)},
                        worker_read_clock(call->recv->block.worker) - started_ns);
    atomic_store_explicit(&call->connection->database, call->database, memory_order_relaxed);
    return true;
}

static bool start(struct session_call *call, bool is_inline)
{
    if (unlikely(!call->command->run))
        return run_in_recv(call, is_inline);
    if (unlikely(is_inline) && !stage(call))
        return true;
    if (unlikely(!is_on_one_key(call)))
        return issue_task(call);
    call->is_repeatable =
        !is_inline && call->connection->reading.may_do_all && !call->connection->reading.is_monitored;
    return issue_on_key(call, call->request.leading[1], resp_request_after(&call->request, 1));
}

/* False means TAKE_PAUSED. */
static bool run(struct session_call *call, bool is_inline)
{
    enum refusal refusal = look_up(call);
    if (unlikely(refusal != ACCEPTED))
        return refuse(call, refusal);
    const struct command *command = call->recv->outbox.command = call->command;
    call->database = atomic_load_explicit(&call->connection->database, memory_order_relaxed);
    if (unlikely(call->session->is_in_multi) && !(command->traits & COMMAND_IS_NEVER_QUEUED))
        return session_answer(call, multi_queue);
    /* A staged copy may be gone by the end. */
    struct bytes arguments = call->request.arguments;
    if (!start(call, is_inline))
        return false;
    session_count(call, command, arguments);
    return true;
}

/* A pipeline mostly repeats one command. So this takes the requests that open with the same bytes as `model`,
 * the one just taken, without a look-up or a check of rights. On a sharded node it stops at a key whose slot
 * is not `served`. False means TAKE_PAUSED. */
static inline bool take_repeats(const struct session_call *first, const uint8_t *model,
                                const struct slot_set *served)
{
    /* Copies, which the compiler can keep in registers. */
    const struct session_call call = *first;
    struct bytes opening = bytes_of(model, (size_t)(resp_request_after(&call.request, 0).data - model));
    struct bytes input = intake_unread(call.connection);
    for (struct resp_repeat repeat; resp_parser_repeat(input, opening, call.request.count, &repeat);
         input = bytes_of(input.data + repeat.size, input.length - repeat.size)) {
        if (served && !slot_set_has_key(served, repeat.key))
            break;
        if (!intake_is_open(call.recv, call.connection) || !issue_on_key(&call, repeat.key, repeat.rest))
            return false;
        intake_consume(call.connection, repeat.size);
    }
    return true;
}

NOT_INLINED HOT_LOOP static bool take_all_repeats(const struct session_call *first, const uint8_t *model)
{
    return take_repeats(first, model, NULL);
}

NOT_INLINED HOT_LOOP static bool take_served_repeats(const struct session_call *first, const uint8_t *model)
{
    return take_repeats(first, model, &first->recv->pipeline->sharding->gate.served);
}

static bool take_and_count_repeats(const struct session_call *call, const uint8_t *model)
{
    uint32_t issued = call->connection->reading.issued;
    bool goes_on =
        (unlikely(call->recv->pipeline->sharding) ? take_served_repeats : take_all_repeats)(call, model);
    counter_add(&call->recv->outbox.tally->commands[call->command - COMMANDS].calls,
                call->connection->reading.issued - issued);
    return goes_on;
}

static int write_protocol_error(struct session_call *call, struct buffer *reply)
{
    call->recv->outbox.command = NULL;
    return reply_error(reply, "ERR Protocol error: %s", call->request.error);
}

HOT_LOOP static enum take_result take_all(struct session_call *call, struct buffer *scratch)
{
    struct connection *connection = call->connection;
    struct resp_parser *parser = &call->session->parser;
    struct resp_request *request = &call->request;
    for (struct bytes input; (input = intake_unread(connection)).length > 0;) {
        if (!intake_is_open(call->recv, connection))
            return TAKE_PAUSED;
        enum resp_outcome outcome =
            resp_parser_next(parser, input, connection_has_allowance(connection), request);
        bool is_inline = outcome == RESP_INLINE;
        if (unlikely(is_inline))
            outcome = resp_inline_translate(bytes_of(input.data, request->size), scratch, request);

        if (outcome == RESP_INCOMPLETE)
            return intake_need_bytes(connection, request->size);
        if (unlikely(outcome == RESP_MALFORMED))
            session_answer(call, write_protocol_error);
        if (unlikely(outcome == RESP_MALFORMED || outcome == RESP_HTTP))
            return TAKE_ENDS;
        call->is_repeatable = false;
        if (likely(outcome == RESP_REQUEST) && !run(call, is_inline)) {
            if (!is_inline)
                resp_parser_put_back(parser, request);
            return TAKE_PAUSED;
        }
        intake_consume(connection, request->size);
        if (unlikely(call->session->is_quitting))
            return TAKE_ENDS;
        if (call->is_repeatable && !take_and_count_repeats(call, input.data))
            return TAKE_PAUSED;
    }
    return intake_need_bytes(connection, 0);
}

static enum take_result take(struct recv *recv, struct connection *connection)
{
    struct session_call call = {
        .recv = recv, .connection = connection, .session = connection->reading.session};
    /* More requests would only queue up behind the one that waits. */
    if (unlikely(atomic_load_explicit(&connection->hold_count, memory_order_relaxed)) &&
        !intake_await_answers(recv, connection))
        return TAKE_PAUSED;
    struct buffer scratch = {0};
    enum take_result result = take_all(&call, &scratch);
    recv->outbox.command = NULL;
    if (call.command)
        call.session->last_command = call.command;
    if (unlikely(scratch.data))
        buffer_free(&scratch);
    return result;
}

static void close_session(struct pipeline *pipeline, struct recv *recv, struct connection *connection)
{
    struct session *session = connection->reading.session;
    multi_reset(session, pipeline, recv);
    buffer_free(&session->queue.commands);
    buffer_free(&session->library_name);
    buffer_free(&session->library_version);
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
