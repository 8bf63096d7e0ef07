#include "common/target.h"

#include "common/shards.h"
#include "config/text_file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool target_read_password(const struct target *target, struct password *password, struct failure *failure)
{
    password->text[0] = '\0';
    if (!target->password_file)
        return true;
    struct failure cause;
    char *text = text_file_read_password(target->password_file, &cause);
    if (!text)
        return failure_set(failure, "--password-file: %s", cause.message);
    snprintf(password->text, sizeof password->text, "%s", text);
    free(text);
    return true;
}

bool target_has_credentials(const struct target *target)
{
    return target->user || target->password_file || target->tls || target->tls_ca_file ||
           target->tls_cert_file || target->tls_key_file || target->tls_server_name;
}

baton_options target_options(const struct target *target, const struct password *password)
{
    return (baton_options){.size = sizeof(baton_options),
                           .host = target->host,
                           .port = (int)target->port,
                           .timeout_ms = (int)ceil(target->timeout_seconds * 1000),
                           .user = target->user,
                           .password = password->text,
                           .is_operator = target->is_operator,
                           .tls = target->tls,
                           .tls_ca_file = target->tls_ca_file,
                           .tls_cert_file = target->tls_cert_file,
                           .tls_key_file = target->tls_key_file,
                           .tls_server_name = target->tls_server_name,
                           .for_tables = target->for_tables,
                           .describe_shards = target->describes_shards};
}

/* By OpenSSL's words, which libbaton passes on. */
static const char *advise_on_tls(const char *error)
{
    static const char *const advice[][2] = {
        {"local issuer", "; --tls-ca FILE names the authority that signed the node's certificate"},
        {"self-signed", "; --tls-ca FILE names a certificate to trust"},
        {"mismatch", "; give --host or --tls-server-name a name that the node's certificate has"},
        {"certificate required", "; give one with --tls-cert and --tls-key"},
        {"unknown ca", "; the node's TlsCaFile must have the authority that signed --tls-cert"},
        {"without TLS", "; a node has TLS only with TlsCertFile and TlsKeyFile"},
    };
    for (size_t i = 0; i < COUNT_OF(advice); i++)
        if (strstr(error, advice[i][0]))
            return advice[i][1];
    return "";
}

static void explain_refusal(const struct target *target, int status, const char *error,
                            struct failure *failure)
{
    if (status == BATON_UNREACHABLE) {
        failure_set(failure, "%s. Is batond running there? --host and --port name the node", error);
        return;
    }
    if (status == BATON_BAD_CALL) {
        failure_set(failure, "%s", error);
        return;
    }
    const char *advice = "";
    if (status == BATON_ACCESS_DENIED && !target->password_file)
        advice = "; give it with --password-file FILE";
    else if (status == BATON_CONNECTION_LOST || status == BATON_TIMED_OUT)
        advice = ". Is that a baton node?";
    else if (status == BATON_TLS_REQUIRED)
        advice = "; add --tls";
    else if (status == BATON_TLS_FAILED)
        advice = advise_on_tls(error);
    if (*target->host == '/' || strchr(target->host, ',') || strstr(target->host, "]:") ||
        (strchr(target->host, ':') && strchr(target->host, ':') == strrchr(target->host, ':')))
        failure_set(failure, "%s: %s%s", target->host, error, advice);
    else
        failure_set(failure, "%s port %d: %s%s", target->host, (int)target->port, error, advice);
}

int target_connect_with(const struct target *target, const struct password *password,
                        baton_connection **connection, struct failure *failure)
{
    baton_options options = target_options(target, password);
    int status = baton_connect_with(connection, &options);
    if (status != BATON_OK) {
        explain_refusal(target, status, baton_error(*connection), failure);
        baton_close(*connection);
        *connection = NULL;
    }
    return target_exit_status(status);
}

int target_try_connect(const struct target *target, baton_connection **connection, struct failure *failure)
{
    *connection = NULL;
    struct password password;
    return target_read_password(target, &password, failure)
               ? target_connect_with(target, &password, connection, failure)
               : EXIT_WRONG_CALL;
}

int target_connect(const struct target *target, baton_connection **connection)
{
    struct failure failure;
    int exit_status = target_try_connect(target, connection, &failure);
    return exit_status == EXIT_OK ? EXIT_OK : cli_fail(exit_status, "%s", failure.message);
}

int target_connect_for_tables(const struct target *target, baton_connection **connection)
{
    struct target tables = *target;
    tables.for_tables = true;
    return target_connect(&tables, connection);
}

int target_connect_to_one(const struct target *target, const char *what, baton_connection **connection)
{
    struct target one = *target;
    one.describes_shards = true;
    int exit_status = target_connect(&one, connection);
    json_t *shards = shards_of(*connection);
    shards_note_one_node(shards, what);
    json_decref(shards);
    return exit_status;
}

enum exit_status target_exit_status(int status)
{
    switch (status) {
    case BATON_OK:
        return EXIT_OK;
    case BATON_NO_SUCH_ROW:
    case BATON_ROW_EXISTS:
    case BATON_DUPLICATE:
        return EXIT_NEGATIVE;
    case BATON_NO_SUCH_TABLE:
    case BATON_TABLE_EXISTS:
    case BATON_NO_SUCH_INDEX:
    case BATON_NO_SUCH_COLUMN:
    case BATON_BAD_SCHEMA:
    case BATON_BAD_EXPRESSION:
    case BATON_TYPE_MISMATCH:
    case BATON_OUT_OF_RANGE:
    case BATON_NULL_NOT_ALLOWED:
    case BATON_BAD_REQUEST:
    case BATON_BAD_CALL:
    case BATON_TOO_LARGE:
    case BATON_ACCESS_DENIED:
    case BATON_NO_PERMISSION:
    case BATON_TLS_REQUIRED:
    case BATON_REFUSED:
        return EXIT_WRONG_CALL;
    default:
        return EXIT_FAILED;
    }
}

static const char *name_of_status(int status)
{
    switch (status) {
#define STATUS_NAME_CASE(name, code, kind, text) \
    case code:                                   \
        return "BATON_" #name;
        BATON_STATUS_TABLE(STATUS_NAME_CASE)
#undef STATUS_NAME_CASE
    default:
        return NULL;
    }
}

struct failure target_describe_error(int status, struct bytes cause)
{
    if (cause.length == 0)
        cause = bytes_of_string(baton_status_text(status));
    const char *name = name_of_status(status);
    struct failure error;
    failure_set(&error, "%.*s (error %d)%s%s%s", (int)cause.length, cause.data, status, name ? " [" : "",
                name ? name : "", name ? "]" : "");
    return error;
}

int target_report(const baton_connection *connection, int status)
{
    if (status == BATON_OK)
        return EXIT_OK;
    bool is_explained = baton_last_result(connection)->status == status || baton_state(connection) == status;
    struct failure error =
        target_describe_error(status, bytes_of_string(is_explained ? baton_error(connection) : ""));
    return cli_fail(target_exit_status(status), "%s%s", error.message,
                    status == BATON_NOT_PRIMARY ? "; give --host all the nodes of the group, with commas"
                                                : "");
}

int target_parse_json(const baton_result *result, json_t **answer)
{
    json_error_t error;
    *answer = json_loadb(result->data, result->length, 0, &error);
    return *answer ? EXIT_OK : cli_fail(EXIT_FAILED, "the node's answer is not JSON: %s", error.text);
}

int target_await_json(baton_connection *connection, int defined, json_t **answer)
{
    *answer = NULL;
    int status = baton_await(connection, defined);
    if (status != BATON_OK)
        return target_report(connection, status);
    return target_parse_json(baton_last_result(connection), answer);
}
