#include "blocks/recv/client_filter.h"

#include <stdio.h>

#include "protocol/resp_number.h"

static bool parse_type(struct client_filter *filter, struct bytes type, struct buffer *error)
{
    static const struct {
        const char *name;
        enum client_type type;
    } types[] = {{"normal", CLIENTS_NORMAL},      {"pubsub", CLIENTS_SUBSCRIBED},
                 {"native", CLIENTS_NATIVE},      {"master", CLIENTS_OF_NO_TYPE},
                 {"replica", CLIENTS_OF_NO_TYPE}, {"slave", CLIENTS_OF_NO_TYPE}};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (resp_argument_is(type, types[i].name)) {
            filter->type = types[i].type;
            return true;
        }
    }
    reply_error(error, "ERR Unknown client type '%.*s'", REPLY_QUOTE(type));
    return false;
}

static bool refuse(struct buffer *error, const char *text)
{
    reply_error(error, "%s", text);
    return false;
}

bool client_filter_parse_list(struct client_filter *filter, const struct session_call *call,
                              struct buffer *error)
{
    const struct resp_request *request = &call->request;
    if (request->count == 2)
        return true;
    struct bytes values = resp_request_after(request, 2);
    if (request->count == 4 && resp_argument_is(request->leading[2], "type"))
        return parse_type(filter, resp_arguments_take(&values), error);
    if (request->count == 3 || request->count - 3 > CLIENT_FILTER_IDS_MAX ||
        !resp_argument_is(request->leading[2], "id"))
        return refuse(error, REPLY_SYNTAX_ERROR);
    for (struct bytes id; resp_arguments_next(&values, &id);)
        if (!resp_number_parse(id, &filter->ids[filter->id_count++]))
            return refuse(error, "ERR Invalid client ID");
    return true;
}

static void set_address(struct client_filter *filter, struct bytes address)
{
    filter->has_address = true;
    snprintf(filter->address.text, sizeof filter->address.text, "%.*s", REPLY_QUOTE(address));
}

static bool parse_user(struct client_filter *filter, const struct users *users, struct bytes name,
                       struct buffer *error)
{
    const struct user *user = users_find(users, name);
    if (user)
        memcpy(filter->user, user->name, sizeof filter->user);
    else
        reply_error(error, "ERR No such user '%.*s'", REPLY_QUOTE(name));
    return filter->has_user = user;
}

static bool parse_condition(struct client_filter *filter, const struct session_call *call, struct bytes word,
                            struct bytes value, struct buffer *error)
{
    if (resp_argument_is(word, "type"))
        return parse_type(filter, value, error);
    if (resp_argument_is(word, "user"))
        return parse_user(filter, call->recv->pipeline->users, value, error);
    if (resp_argument_is(word, "maxage"))
        return resp_number_parse(value, &filter->least_age_seconds) || refuse(error, REPLY_NOT_AN_INTEGER);
    if (resp_argument_is(word, "id")) {
        filter->id_count = 1;
        return (resp_number_parse(value, filter->ids) && filter->ids[0] > 0) ||
               refuse(error, "ERR client-id should be greater than 0");
    }
    if (resp_argument_is(word, "addr"))
        set_address(filter, value);
    else if (resp_argument_is(word, "skipme") &&
             (resp_argument_is(value, "yes") || resp_argument_is(value, "no")))
        filter->spares_caller = resp_argument_is(value, "yes");
    else
        return refuse(error, REPLY_SYNTAX_ERROR);
    return true;
}

bool client_filter_parse_kill(struct client_filter *filter, const struct session_call *call,
                              struct buffer *error)
{
    if (call->request.count == 3) {
        set_address(filter, call->request.leading[2]);
        return true;
    }
    filter->spares_caller = true;
    for (struct bytes rest = resp_request_after(&call->request, 1), word;
         resp_arguments_next(&rest, &word);) {
        if (rest.length == 0)
            return refuse(error, REPLY_SYNTAX_ERROR);
        if (!parse_condition(filter, call, word, resp_arguments_take(&rest), error))
            return false;
    }
    return true;
}

static bool is_of_type(const struct connection *connection, enum client_type type)
{
    if (type == CLIENTS_NATIVE)
        return session_is_native(connection);
    return type == CLIENTS_OF_ANY_TYPE ||
           type == (connection_count_subscriptions(connection) ? CLIENTS_SUBSCRIBED : CLIENTS_NORMAL);
}

static bool has_id(const struct client_filter *filter, uint64_t id)
{
    for (size_t i = 0; i < filter->id_count; i++)
        if ((uint64_t)filter->ids[i] == id)
            return true;
    return filter->id_count == 0;
}

bool client_filter_matches(const struct client_filter *filter, const struct recv *recv,
                           const struct connection *connection)
{
    uint64_t now_ns = recv->block.worker->now_ns, age_ns = now_ns - MIN(connection->reading.since_ns, now_ns);
    return connection->reading.state < READING_ENDED && has_id(filter, connection->id) &&
           is_of_type(connection, filter->type) &&
           (int64_t)(age_ns / NS_PER_SECOND) >= filter->least_age_seconds &&
           (!filter->has_user || (connection->user && strcmp(connection->user->name, filter->user) == 0)) &&
           (!filter->has_address || strcmp(recv_name_peer(recv, connection).text, filter->address.text) == 0);
}
