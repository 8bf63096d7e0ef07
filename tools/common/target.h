/* The node that a subcommand talks to: its flags, its password, and what its errors mean for the exit status.
 * Any thread. */
#pragma once

#include "base/bytes.h"
#include "base/failure.h"
#include "common/cli.h"

#include <baton/baton.h>
#include <jansson.h>

struct target {
    const char *host;
    int64_t port;
    /* These texts may be NULL. */
    const char *user, *password_file;
    const char *tls_ca_file, *tls_cert_file, *tls_key_file, *tls_server_name;
    bool tls;
    double timeout_seconds; /* for connecting, and for each blocking call */
    bool json;
    bool is_operator;      /* it may take a place beyond MaxClients */
    bool for_tables;       /* in a sharded cluster, it goes on to the node that has them */
    bool describes_shards; /* for shards_of() */
};

#define TARGET_DEFAULT \
    ((struct target){.host = "127.0.0.1", .port = BATON_DEFAULT_PORT, .timeout_seconds = 30})
#define TARGET_OF_OPERATOR \
    ((struct target){      \
        .host = "127.0.0.1", .port = BATON_DEFAULT_PORT, .timeout_seconds = 30, .is_operator = true})

/* Rows for a list of flags. */
/* clang-format off */
#define TARGET_FLAGS(target) \
    TARGET_ADDRESS_FLAGS(target), \
    {"json", NULL, "print JSON", .given = &(target)->json}
#define TARGET_ADDRESS_FLAGS(target) \
    {"host", "HOST", "the node's address (127.0.0.1), its Unix socket, or a node group: A:PORT,B:PORT", .text = &(target)->host}, \
    {"port", "N", "its port (7186)", .integer = &(target)->port, .min = 1, .max = 65535}, \
    {"user", "NAME", "the user to log in as (the one named \"default\")", .text = &(target)->user}, \
    {"password-file", "FILE", "read the password from this file", .text = &(target)->password_file}, \
    {"tls", NULL, "use TLS, and verify the node; each --tls-... flag implies it", .given = &(target)->tls}, \
    {"tls-ca", "FILE", "the certificate authorities to trust (the system's)", \
     .text = &(target)->tls_ca_file}, \
    {"tls-cert", "FILE", "a client certificate, if the node asks for one", .text = &(target)->tls_cert_file}, \
    {"tls-key", "FILE", "that certificate's private key (in the same file)", .text = &(target)->tls_key_file}, \
    {"tls-server-name", "NAME", "the name that the node's certificate must have (HOST)", \
     .text = &(target)->tls_server_name}, \
    {"timeout", "SECONDS", "how long to wait for an answer (30)", .number = &(target)->timeout_seconds, \
     .min = 0.001, .max = 1e6}
/* clang-format on */

struct password {
    char text[BATON_PASSWORD_BYTES_MAX + 1]; /* "" for none */
};

bool target_read_password(const struct target *target, struct password *password, struct failure *failure);
/* Whether a flag was given for a login or for TLS. */
bool target_has_credentials(const struct target *target);
/* They point into both arguments. */
baton_options target_options(const struct target *target, const struct password *password);

/* Returns an exit status. Unless that is EXIT_OK, it has said why on standard error, and `*connection` is
 * NULL. */
int target_connect(const struct target *target, baton_connection **connection);

/* The same, to the node that has the tables. */
int target_connect_for_tables(const struct target *target, baton_connection **connection);
/* The same, with shards_note_one_node(). */
int target_connect_to_one(const struct target *target, const char *what, baton_connection **connection);

/* As target_connect(), but the reason goes to `failure`. */
int target_try_connect(const struct target *target, baton_connection **connection, struct failure *failure);
/* For several connections: the password's file may be a pipe, which can be read only once. */
int target_connect_with(const struct target *target, const struct password *password,
                        baton_connection **connection, struct failure *failure);

enum exit_status target_exit_status(int status);

/* An error as every subcommand reports it: "CAUSE (error 626) [BATON_NO_SUCH_ROW]". An empty cause stands for
 * the status's own text. */
struct failure target_describe_error(int status, struct bytes cause);

/* Turns the status of a blocking call into an exit status, and reports an error on standard error. */
int target_report(const baton_connection *connection, int status);

/* Returns an exit status, and reports a result that is not JSON. The caller owns `*answer`. */
int target_parse_json(const baton_result *result, json_t **answer);

/* Waits for the operation defined last, and parses its JSON result:
 *
 *     int exit_status = target_await_json(connection, baton_stats(connection, NULL, NULL), &stats);
 *
 * Reports as target_report() does. After EXIT_OK the caller owns `*answer`; else that is NULL. */
int target_await_json(baton_connection *connection, int defined, json_t **answer);
