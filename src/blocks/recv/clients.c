#include "blocks/recv/clients.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/progress.h"

enum { LISTED_IDS_MAX = 1024, SMALL_TEXT_BYTES = 16 * KIB };

enum client_filter { CLIENTS_ALL, CLIENTS_NORMAL, CLIENTS_SUBSCRIBED, CLIENTS_NONE, CLIENTS_BY_ID };

struct client_listing {
    struct request request;
    struct buffer text;
    enum client_filter filter;
    size_t id_count;
    int64_t ids[LISTED_IDS_MAX];
};

/* One of another protocol has none. */
static const struct session *session_of(const struct connection *connection)
{
    static const struct session none;
    enum dialect dialect = connection->reading.dialect;
    return dialect == DIALECT_RESP2 || dialect == DIALECT_RESP3 ? connection->reading.session : &none;
}

static void write_text(struct buffer *line, const char *name, const struct buffer *text)
{
    buffer_printf(line, " %s=", name);
    buffer_append(line, buffer_bytes(text));
}

static void write_flags(struct buffer *line, const struct connection *connection)
{
    bool is_subscribed = connection_count_subscriptions(connection) > 0,
         is_in_multi = session_of(connection)->is_in_multi;
    bool is_blocked = atomic_load(&connection->blocked.task) != NULL;
    buffer_printf(line, " flags=%s%s%s%s", is_subscribed ? "P" : "", is_in_multi ? "x" : "",
                  is_blocked ? "b" : "", is_subscribed || is_in_multi || is_blocked ? "" : "N");
}

static void describe(const struct recv *recv, const struct connection *connection, struct buffer *line)
{
    const struct connection_reading *reading = &connection->reading;
    const struct session *session = session_of(connection);
    struct network *network = recv->pipeline->outside.network;
    struct peer_name peer;
    network->name_peer(network, connection->socket, peer.text, sizeof peer.text);
    uint64_t now_ns = recv->block.worker->now_ns,
             read_ns = MAX(reading->unfinished_since_ns, reading->since_ns);

    buffer_printf(line, "id=%" PRIu64 " addr=%s fd=%d", connection->id, peer.text, connection->socket);
    write_text(line, "name", &session->name);
    buffer_printf(line, " age=%" PRIu64 " idle=%" PRIu64,
                  (now_ns - MIN(reading->since_ns, now_ns)) / NS_PER_SECOND,
                  (now_ns - MIN(read_ns, now_ns)) / NS_PER_SECOND);
    write_flags(line, connection);
    buffer_printf(line, " db=%u sub=%u psub=%u ssub=%u multi=%d qbuf=%zu", atomic_load(&connection->database),
                  atomic_load(&connection->subscription_counts[TOPIC_CHANNEL]),
                  atomic_load(&connection->subscription_counts[TOPIC_PATTERN]),
                  atomic_load(&connection->subscription_counts[TOPIC_SHARD_CHANNEL]),
                  session->is_in_multi ? (int)session->queue.size.commands : -1,
                  intake_unread(connection).length);
    buffer_printf(line, " cmd=%s user=default resp=%d",
                  session->last_command ? session->last_command->name : "NULL",
                  dialect_version(reading->dialect));
    write_text(line, "lib-name", &session->library_name);
    write_text(line, "lib-ver", &session->library_version);
    buffer_printf(line, "\n");
}

static int reply_text(struct buffer *reply, enum resp_version version, struct buffer *text)
{
    reply_verbatim(reply, version, buffer_bytes(text));
    reply->failed |= text->failed;
    buffer_free(text);
    return BATON_OK;
}

int clients_info(struct session_call *call, struct buffer *reply)
{
    struct buffer line = {0};
    call->session->last_command = call->command;
    describe(call->recv, call->connection, &line);
    return reply_text(reply, session_version(call), &line);
}

static bool is_listed(const struct client_listing *listing, const struct connection *connection)
{
    if (connection->reading.state >= READING_ENDED || listing->filter == CLIENTS_NONE)
        return false;
    for (size_t i = 0; i < listing->id_count; i++)
        if ((uint64_t)listing->ids[i] == connection->id)
            return true;
    bool is_subscribed = connection_count_subscriptions(connection) > 0;
    return listing->filter == CLIENTS_ALL ||
           listing->filter == (is_subscribed ? CLIENTS_SUBSCRIBED : CLIENTS_NORMAL);
}

static void pass_on(struct recv *recv, struct client_listing *listing, unsigned index)
{
    *(struct client_listing_signal *)block_post(&recv->block,
                                                recv->pipeline->shape->blocks[BLOCK_RECV][index]) =
        (struct client_listing_signal){SIGNAL_CLIENT_LISTING, listing};
}

/* The next recv block may be slower than this one, so the text counts as a reply while it waits there. As for
 * any large reply, the connection is lost if send is far from keeping the limit. */
static void charge(struct client_listing *listing, struct quota *memory)
{
    struct buffer *text = &listing->text;
    if (text->failed || (text->length > SMALL_TEXT_BYTES && quota_is_far_exceeded(memory))) {
        buffer_free(text);
        text->failed = true;
    }
    quota_force(memory, text->length);
}

void clients_on_listing(struct recv *recv, struct client_listing *listing)
{
    quota_give(&recv->pipeline->buffers.output, listing->text.length);
    const struct connection *connection;
    TAILQ_FOREACH (connection, &recv->all, reading.in_all) {
        if (is_listed(listing, connection) && !listing->text.failed)
            describe(recv, connection, &listing->text);
        listing->text.failed |= listing->text.length > recv->pipeline->buffers.reply_bytes_max;
        progress_show();
    }
    worker_check_quota(recv->block.worker);
    if (recv->block.index + 1 < recv->pipeline->shape->counts[BLOCK_RECV]) {
        charge(listing, &recv->pipeline->buffers.output);
        pass_on(recv, listing, recv->block.index + 1);
        return;
    }
    reply_text(outbox_begin(&recv->outbox, &listing->request), dialect_version(listing->request.dialect),
               &listing->text);
    outbox_end(&recv->outbox, &listing->request, BATON_OK, 0);
    free(listing);
}

/* These write the error, and return false, if the arguments are wrong. */

static bool parse_type(struct bytes type, struct client_listing *listing, struct buffer *error)
{
    if (resp_argument_is(type, "normal") || resp_argument_is(type, "pubsub"))
        listing->filter = resp_argument_is(type, "normal") ? CLIENTS_NORMAL : CLIENTS_SUBSCRIBED;
    else if (resp_argument_is(type, "master") || resp_argument_is(type, "replica") ||
             resp_argument_is(type, "slave"))
        listing->filter = CLIENTS_NONE;
    else
        reply_error(error, "ERR Unknown client type '%.*s'", REPLY_QUOTE(type));
    return listing->filter != CLIENTS_ALL;
}

static bool parse_filter(const struct resp_request *request, struct client_listing *listing,
                         struct buffer *error)
{
    if (request->count == 2)
        return true;
    struct bytes values = resp_request_after(request, 2);
    if (request->count == 4 && resp_argument_is(request->leading[2], "type"))
        return parse_type(resp_arguments_take(&values), listing, error);
    if (request->count == 3 || request->count - 3 > LISTED_IDS_MAX ||
        !resp_argument_is(request->leading[2], "id")) {
        reply_error(error, REPLY_SYNTAX_ERROR);
        return false;
    }
    listing->filter = CLIENTS_BY_ID;
    for (struct bytes id; resp_arguments_next(&values, &id);) {
        if (!resp_number_parse(id, &listing->ids[listing->id_count++])) {
            reply_error(error, "ERR Invalid client ID");
            return false;
        }
    }
    return true;
}

/* It is the connection's only request in flight, which bounds the listings. */
bool clients_list(struct session_call *call)
{
    if (intake_in_flight(call->connection) > 0)
        return intake_pause(call->recv, READING_AWAITS_ANSWER);
    struct client_listing *listing = memory_need(sizeof *listing);
    struct buffer *reply = intake_begin_reply(call->recv, call->connection, &listing->request, 0);
    if (parse_filter(&call->request, listing, reply)) {
        outbox_cancel(&call->recv->outbox);
        pass_on(call->recv, listing, 0);
    } else {
        intake_end_reply(call->recv, &listing->request, BATON_OK);
        free(listing);
    }
    return true;
}
