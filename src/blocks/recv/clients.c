#include "blocks/recv/clients.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/progress.h"
#include "blocks/recv/blocked_clients.h"
#include "blocks/recv/client_filter.h"
#include "blocks/recv/closing.h"

#define SMALL_TEXT_BYTES (16 * KIB)

enum client_action { ACTION_LIST, ACTION_KILL, ACTION_KILL_ONE, ACTION_TIME_OUT, ACTION_FAIL };

struct client_listing {
    struct request request;
    const struct command *command;
    enum client_action action;
    struct buffer text;
    int64_t count; /* of those that it has acted on */
    struct client_filter filter;
};

static void write_text(struct buffer *line, const char *name, const struct buffer *text)
{
    buffer_printf(line, " %s=", name);
    buffer_append(line, buffer_bytes(text));
}

static void write_flags(struct buffer *line, const struct connection *connection)
{
    buffer_printf(line, " flags=");
    size_t length = line->length;
    buffer_printf(line, "%s%s%s%s", connection_is_monitor(connection) ? "O" : "",
                  connection_count_subscriptions(connection) ? "P" : "",
                  session_of(connection)->is_in_multi ? "x" : "",
                  atomic_load(&connection->blocked.task) ? "b" : "");
    if (line->length == length)
        buffer_printf(line, "N");
}

/* Some libraries fail without the fields that are always 0 here. */
static void write_memory(struct buffer *line, const struct connection *connection)
{
    size_t input = intake_unread(connection).length, queued = session_of(connection)->queue.commands.length;
    size_t output = counter_get(&connection->writing.stuck_bytes);
    buffer_printf(line, " qbuf=%zu qbuf-free=0 argv-mem=0 multi-mem=%zu obl=0 oll=0 omem=%zu tot-mem=%zu",
                  input, queued, output, input + queued + output);
}

/* What Redis has no fields for. CLIENT INFO leaves it out, since libraries parse that strictly. */
static void write_native_work(struct buffer *line, const struct connection *connection)
{
    const struct connection_routing *routing = &connection->routing;
    const char *protocol = session_is_native(connection) ? "native"
                           : connection->is_ordered      ? "resp"
                                                         : "none";
    buffer_printf(line,
                  " protocol=%s tls=%d pending=%u transactions=%" PRIu64 " locks=%" PRIu64 " scans=%u\n",
                  protocol, connection->tls != NULL, intake_in_flight(connection),
                  counter_get(&routing->transaction_count), counter_get(&routing->lock_count),
                  atomic_load(&routing->scans.count));
}

static void describe(const struct recv *recv, const struct connection *connection, struct buffer *line)
{
    const struct connection_reading *reading = &connection->reading;
    const struct session *session = session_of(connection);
    uint64_t now_ns = recv->block.worker->now_ns,
             read_ns = MAX(reading->unfinished_since_ns, reading->since_ns);

    buffer_printf(line, "id=%" PRIu64 " addr=%s fd=%d", connection->id, recv_name_peer(recv, connection).text,
                  connection->socket);
    write_text(line, "name", &connection->name);
    buffer_printf(line, " age=%" PRIu64 " idle=%" PRIu64,
                  (now_ns - MIN(reading->since_ns, now_ns)) / NS_PER_SECOND,
                  (now_ns - MIN(read_ns, now_ns)) / NS_PER_SECOND);
    write_flags(line, connection);
    buffer_printf(line, " db=%u sub=%u psub=%u ssub=%u multi=%d", atomic_load(&connection->database),
                  atomic_load(&connection->subscription_counts[TOPIC_CHANNEL]),
                  atomic_load(&connection->subscription_counts[TOPIC_PATTERN]),
                  atomic_load(&connection->subscription_counts[TOPIC_SHARD_CHANNEL]),
                  session->is_in_multi ? (int)session->queue.size.commands : -1);
    write_memory(line, connection);
    buffer_printf(line, " cmd=%s user=%s resp=%d",
                  session->last_command ? session->last_command->name : "NULL",
                  connection->user ? connection->user->name : "", dialect_version(reading->dialect));
    write_text(line, "lib-name", &session->library_name);
    write_text(line, "lib-ver", &session->library_version);
}

int clients_info(struct session_call *call, struct buffer *reply)
{
    struct buffer line = {0};
    call->session->last_command = call->command;
    describe(call->recv, call->connection, &line);
    buffer_printf(&line, "\n");
    return session_reply_text(reply, session_version(call), &line);
}

static void pass_on(struct recv *recv, struct client_listing *listing, unsigned index)
{
    *(struct client_listing_signal *)block_post(&recv->block,
                                                recv->pipeline->shape->blocks[BLOCK_RECV][index]) =
        (struct client_listing_signal){SIGNAL_CLIENT_LISTING, listing};
}

/* The next recv block may be slower than this one, so the text is charged to the replies' memory while it
 * waits there. If that memory is far past its limit, a large text fails, which closes the connection. */
static void charge(struct client_listing *listing, struct quota *memory)
{
    struct buffer *text = &listing->text;
    if (text->failed || (text->length > SMALL_TEXT_BYTES && quota_is_far_exceeded(memory))) {
        buffer_free(text);
        text->failed = true;
    }
    quota_force(memory, text->length);
}

/* One that kills itself must first get the answer, so it quits instead. */
static void act_on(struct recv *recv, struct client_listing *listing, struct connection *connection)
{
    if (listing->action == ACTION_LIST) {
        if (!listing->text.failed) {
            describe(recv, connection, &listing->text);
            write_native_work(&listing->text, connection);
        }
        listing->text.failed |= listing->text.length > recv->pipeline->buffers.reply_bytes_max;
    } else if (listing->action <= ACTION_KILL_ONE && connection != listing->request.connection) {
        closing_cut_off(recv, connection);
        listing->count++;
    } else if (listing->action >= ACTION_TIME_OUT && atomic_load(&connection->blocked.task)) {
        blocked_clients_end(recv, connection,
                            listing->action == ACTION_FAIL ? BLOCKING_FAILS : BLOCKING_TIMES_OUT);
        listing->count++;
    }
}

static int write_outcome(struct client_listing *listing, struct buffer *reply)
{
    if (listing->action == ACTION_LIST)
        return session_reply_text(reply, dialect_version(listing->request.dialect), &listing->text);
    if (listing->action == ACTION_KILL_ONE)
        return listing->count ? reply_ok(reply) : reply_error(reply, "ERR No such client");
    return reply_integer(reply, listing->count);
}

void clients_on_listing(struct recv *recv, struct client_listing *listing)
{
    quota_give(&recv->pipeline->buffers.output, listing->text.length);
    struct connection *connection;
    TAILQ_FOREACH (connection, &recv->all, reading.in_all) {
        if (client_filter_matches(&listing->filter, recv, connection))
            act_on(recv, listing, connection);
        progress_show();
    }
    worker_check_quota(recv->block.worker);
    if (recv->block.index + 1 < recv->pipeline->shape->counts[BLOCK_RECV]) {
        charge(listing, &recv->pipeline->buffers.output);
        pass_on(recv, listing, recv->block.index + 1);
        return;
    }
    struct buffer *reply = outbox_begin(&recv->outbox, &listing->request);
    recv->outbox.command = listing->command;
    outbox_end(&recv->outbox, &listing->request, write_outcome(listing, reply), 0);
    recv->outbox.command = NULL;
    free(listing);
}

/* These write the error, and return false, if the arguments are wrong. */
typedef bool listing_parser(struct client_listing *listing, struct session_call *call, struct buffer *error);

static bool parse_list(struct client_listing *listing, struct session_call *call, struct buffer *error)
{
    listing->action = ACTION_LIST;
    return client_filter_parse_list(&listing->filter, call, error);
}

static bool parse_kill(struct client_listing *listing, struct session_call *call, struct buffer *error)
{
    listing->action = call->request.count == 3 ? ACTION_KILL_ONE : ACTION_KILL;
    if (!client_filter_parse_kill(&listing->filter, call, error))
        return false;
    listing->count = call->session->is_quitting =
        !listing->filter.spares_caller &&
        client_filter_matches(&listing->filter, call->recv, call->connection);
    return true;
}

static bool parse_unblock(struct client_listing *listing, struct session_call *call, struct buffer *error)
{
    struct bytes rest = resp_request_after(&call->request, 2), way = bytes_of_string("timeout");
    resp_arguments_next(&rest, &way);
    listing->action = resp_argument_is(way, "error") ? ACTION_FAIL : ACTION_TIME_OUT;
    listing->filter.id_count = 1;
    if (rest.length)
        command_refuse_subcommand(error, "CLIENT", call->request.leading[1]);
    else if (listing->action != ACTION_FAIL && !resp_argument_is(way, "timeout"))
        reply_error(error, "ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR");
    else if (!resp_number_parse(call->request.leading[2], listing->filter.ids))
        reply_error(error, REPLY_NOT_AN_INTEGER);
    else
        return true;
    return false;
}

/* It is the connection's only request in flight. That bounds the listings, and no later command passes a
 * KILL. */
static bool issue(struct session_call *call, listing_parser *parse)
{
    if (!intake_await_answers(call->recv, call->connection))
        return false;
    struct client_listing *listing = memory_need(sizeof *listing);
    listing->command = call->command;
    struct buffer *reply = intake_begin_reply(call->recv, call->connection, &listing->request, 0);
    if (parse(listing, call, reply)) {
        outbox_cancel(&call->recv->outbox);
        call->connection->reading.awaits_idle = true;
        pass_on(call->recv, listing, 0);
    } else {
        intake_end_reply(call->recv, &listing->request, BATON_OK);
        free(listing);
    }
    return true;
}

bool clients_list(struct session_call *call)
{
    return issue(call, parse_list);
}

bool clients_kill(struct session_call *call)
{
    return issue(call, parse_kill);
}

bool clients_unblock(struct session_call *call)
{
    return issue(call, parse_unblock);
}
