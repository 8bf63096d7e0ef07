#include "blocks/recv/greeting.h"

#include "blocks/recv/login.h"
#include "blocks/recv/replication.h"
#include "blocks/recv/subscribing.h"
#include "commands/databases.h"

#define WRONG_PASSWORD "WRONGPASS invalid username-password pair or user is disabled."
#define NOT_PLAIN "cannot contain spaces, newlines or special characters."

struct hello_options {
    bool logs_in, sets_name;
    struct bytes user, password, name;
};

static bool is_plain(struct bytes text)
{
    for (size_t i = 0; i < text.length; i++)
        if (text.data[i] < '!' || text.data[i] > '~')
            return false;
    return true;
}

static bool name_is_valid(struct bytes name, struct buffer *reply)
{
    if (!is_plain(name))
        reply_error(reply, "ERR Client names " NOT_PLAIN);
    else if (name.length > CONNECTION_NAME_BYTES_MAX)
        reply_error(reply, "ERR Client names cannot be longer than %d bytes.", CONNECTION_NAME_BYTES_MAX);
    else
        return true;
    return false;
}

static bool set_name(struct buffer *kept, struct bytes name, struct buffer *reply)
{
    buffer_clear(kept);
    buffer_append(kept, name);
    if (kept->failed)
        reply_refusal(reply, BATON_BUFFERS_FULL);
    return !kept->failed;
}

/* Other threads read a connection's name when they add to the slow log. */
static pthread_mutex_t *name_lock_of(const struct session_call *call)
{
    return &call->recv->pipeline->slow_log.lock;
}

static bool name_connection(const struct session_call *call, struct bytes name, struct buffer *reply)
{
    pthread_mutex_lock(name_lock_of(call));
    bool is_set = set_name(&call->connection->name, name, reply);
    pthread_mutex_unlock(name_lock_of(call));
    return is_set;
}

static bool parse_hello_options(struct bytes arguments, struct hello_options *options, struct buffer *reply)
{
    for (struct bytes word; resp_arguments_next(&arguments, &word);) {
        if (resp_argument_is(word, "auth") && resp_arguments_next(&arguments, &options->user) &&
            resp_arguments_next(&arguments, &options->password)) {
            options->logs_in = true;
        } else if (resp_argument_is(word, "setname") && resp_arguments_next(&arguments, &options->name)) {
            options->sets_name = true;
        } else {
            reply_error(reply, "ERR Syntax error in HELLO option '%.*s'", REPLY_QUOTE(word));
            return false;
        }
    }
    return name_is_valid(options->name, reply);
}

static int describe_connection(const struct session_call *call, struct buffer *reply)
{
    reply_map(reply, session_version(call), 7);
    reply_named_text(reply, "server", "baton");
    reply_named_text(reply, "version", REDIS_VERSION_FOLLOWED);
    reply_string(reply, "proto");
    reply_integer(reply, session_version(call));
    reply_string(reply, "id");
    reply_integer(reply, (int64_t)call->connection->id);
    reply_named_text(reply, "mode", call->recv->pipeline->sharding ? "cluster" : "standalone");
    reply_named_text(reply, "role", replication_role_name(call->recv->pipeline));
    reply_string(reply, "modules");
    reply_array(reply, 0);
    return BATON_OK;
}

static void set_version(struct connection *connection, enum resp_version version)
{
    connection->reading.dialect = version == RESP3 ? DIALECT_RESP3 : DIALECT_RESP2;
}

void greeting_start_over(struct session_call *call)
{
    struct connection *connection = call->connection;
    set_version(connection, RESP2);
    pthread_mutex_lock(name_lock_of(call));
    buffer_clear(&connection->name);
    pthread_mutex_unlock(name_lock_of(call));
    atomic_store(&connection->database, 0);
    connection->reading.takes_backup_reads = false;
    login_start_over(call->recv, connection);
}

int greeting_hello(struct session_call *call, struct buffer *reply)
{
    struct bytes arguments = resp_request_after(&call->request, 0), word;
    int64_t version = session_version(call);
    if (resp_arguments_next(&arguments, &word) && !resp_number_parse(word, &version))
        return reply_error(reply, "ERR Protocol version is not an integer or out of range");
    if (version != RESP2 && version != RESP3)
        return reply_error(reply, "NOPROTO unsupported protocol version");

    struct hello_options options = {0};
    if (!parse_hello_options(arguments, &options, reply))
        return BATON_OK;
    if (options.logs_in && !login_attempt(call->recv, call->connection, options.user, options.password))
        return reply_error(reply, WRONG_PASSWORD);
    if (!call->connection->user)
        return reply_error(reply,
                           "NOAUTH HELLO must be called with the client already authenticated, otherwise the "
                           "HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client "
                           "and select the RESP protocol version at the same time");
    if (options.sets_name && !name_connection(call, options.name, reply))
        return BATON_OK;

    set_version(call->connection, (enum resp_version)version);
    return describe_connection(call, reply);
}

static struct bytes user_of_auth(const struct resp_request *request)
{
    return request->count == 3 ? request->leading[1] : bytes_of(NULL, 0);
}

static int answer_auth(struct session_call *call, struct buffer *reply)
{
    const struct resp_request *request = &call->request;
    if (request->count > 3)
        return reply_error(reply, REPLY_SYNTAX_ERROR);
    if (request->count == 2 && users_of_new_connection(call->recv->pipeline->users))
        return reply_error(reply,
                           "ERR AUTH <password> called without any password configured for the default "
                           "user. Are you sure your configuration is correct?");
    return login_attempt(call->recv, call->connection, user_of_auth(request),
                         request->leading[request->count - 1])
               ? reply_ok(reply)
               : reply_error(reply, WRONG_PASSWORD);
}

bool greeting_issue_hello(struct session_call *call)
{
    struct hello_options options = {0};
    struct buffer unused_error = {0};
    if (call->request.count > 1)
        parse_hello_options(resp_request_after(&call->request, 1), &options, &unused_error);
    buffer_free(&unused_error);
    if (options.logs_in && login_must_wait(call->recv, call->connection, options.user, options.password))
        return false;
    return call->session->has_subscribed ? subscribing_hello(call) : session_answer(call, greeting_hello);
}

bool greeting_issue_auth(struct session_call *call)
{
    const struct resp_request *request = &call->request;
    if (request->count <= 3 && login_must_wait(call->recv, call->connection, user_of_auth(request),
                                               request->leading[request->count - 1]))
        return false;
    return session_answer(call, answer_auth);
}

int greeting_ping(struct session_call *call, struct buffer *reply)
{
    if (call->request.count > 2)
        return reply_wrong_arity(reply, call->command->name);
    if (unlikely(call->session->has_subscribed))
        subscribing_follow_messages(call->recv);
    if (subscribing_restricts(call)) {
        reply_array(reply, 2);
        reply_string(reply, "pong");
        return call->request.count == 2 ? greeting_echo(call, reply) : reply_string(reply, "");
    }
    return call->request.count == 2 ? greeting_echo(call, reply) : reply_status(reply, "PONG");
}

int greeting_echo(struct session_call *call, struct buffer *reply)
{
    return reply_bulk(reply, call->request.leading[1]);
}

int greeting_quit(struct session_call *call, struct buffer *reply)
{
    call->session->is_quitting = true;
    return reply_ok(reply);
}

int greeting_select(struct session_call *call, struct buffer *reply)
{
    unsigned database;
    const char *error =
        databases_parse_choice(&call->recv->pipeline->store, call->request.leading[1], &database);
    if (error)
        return reply_error(reply, "%s", error);
    call->database = (uint8_t)database;
    return reply_ok(reply);
}

int greeting_client_id(struct session_call *call, struct buffer *reply)
{
    return reply_integer(reply, (int64_t)call->connection->id);
}

int greeting_client_setname(struct session_call *call, struct buffer *reply)
{
    struct bytes name = call->request.leading[2];
    return name_is_valid(name, reply) && name_connection(call, name, reply) ? reply_ok(reply) : BATON_OK;
}

int greeting_client_getname(struct session_call *call, struct buffer *reply)
{
    struct bytes name = buffer_bytes(&call->connection->name);
    return name.length ? reply_bulk(reply, name) : reply_null(reply, session_version(call));
}

int greeting_client_setinfo(struct session_call *call, struct buffer *reply)
{
    struct bytes attribute = call->request.leading[2], rest = resp_request_after(&call->request, 2);
    if (!resp_argument_is(attribute, "lib-name") && !resp_argument_is(attribute, "lib-ver"))
        return reply_error(reply, "ERR Unrecognized option '%.*s'", REPLY_QUOTE(attribute));
    struct bytes value = resp_arguments_take(&rest);
    if (!is_plain(value))
        return reply_error(reply, "ERR %.*s " NOT_PLAIN, REPLY_QUOTE(attribute));
    struct buffer *kept = resp_argument_is(attribute, "lib-name") ? &call->session->library_name
                                                                  : &call->session->library_version;
    return set_name(kept, bytes_of(value.data, MIN(value.length, CONNECTION_NAME_BYTES_MAX)), reply)
               ? reply_ok(reply)
               : BATON_OK;
}
