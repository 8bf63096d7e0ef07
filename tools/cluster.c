/* baton cluster: shows a node group, and changes it. */
#include "base/text.h"
#include "common/print.h"
#include "common/report.h"
#include "common/target.h"
#include "subcommands.h"

#include <stdlib.h>

static const char *const ACTIONS[] = {[BATON_WIRE_CLUSTER_STATUS] = "status",
                                      [BATON_WIRE_CLUSTER_SWITCHOVER] = "switchover",
                                      [BATON_WIRE_CLUSTER_REMOVE] = "remove",
                                      [BATON_WIRE_CLUSTER_PROMOTE] = "promote"};

static const json_t *group_in(const json_t *status)
{
    return json_array_get(json_object_get(status, "groups"), 0);
}

static void print_member(const json_t *member)
{
    struct report_text state = report_string(member, "state");
    if (json_is_false(json_object_get(member, "linked")) && strcmp(state.text, "absent") != 0)
        report_append(&state, ", not heard from");
    else if (report_number(member, "lag_ms") > 0)
        report_append(&state, ", %s behind", quantity_duration(1e6 * report_number(member, "lag_ms")).text);
    printf("  %-24s %s\n", report_string(member, "address").text, state.text);
}

static void print_status(const json_t *status)
{
    const json_t *node = json_object_get(status, "node"), *group = group_in(status),
                 *members = json_object_get(group, "members");
    printf("cluster %s, group %.0f, term %.0f, as %s sees it\n", report_string(node, "cluster_name").text,
           report_number(group, "group"), report_number(group, "term"), report_string(node, "address").text);
    for (size_t i = 0; i < json_array_size(members); i++)
        print_member(json_array_get(members, i));
    if (json_is_string(json_object_get(node, "trouble")))
        printf("trouble: %s\n", report_string(node, "trouble").text);
}

/* Any node will do, so a list is no search for the primary here. */
static int connect_to_any(struct target target, const struct password *password,
                          baton_connection **connection)
{
    struct failure failure;
    int exit_status = EXIT_FAILED;
    for (const char *next = target.host; next && exit_status == EXIT_FAILED;) {
        size_t length = *next == '/' ? strlen(next) : strcspn(next, ",");
        char *host = text_trimmed(next, length);
        next = next[length] ? next + length + 1 : NULL;
        target.host = host;
        exit_status = target_connect_with(&target, password, connection, &failure);
        free(host);
    }
    return exit_status == EXIT_OK ? EXIT_OK : cli_fail(exit_status, "%s", failure.message);
}

static int ask(baton_connection *connection, enum baton_wire_cluster_verb verb, const char *address,
               json_t **status)
{
    json_decref(*status);
    return target_await_json(connection, baton_cluster(connection, verb, address, NULL, NULL), status);
}

static bool hears_another_primary(const json_t *status)
{
    const json_t *members = json_object_get(group_in(status), "members");
    bool is_backup = strcmp(report_string(json_object_get(status, "node"), "role").text, "backup") == 0;
    for (size_t i = 0; i < json_array_size(members) && is_backup; i++)
        if (strcmp(report_string(json_array_get(members, i), "state").text, "primary") == 0)
            return json_is_true(json_object_get(json_array_get(members, i), "linked"));
    return false;
}

/* A live primary carries out every order. To promote one of its backups is a switchover. */
static int carry_out(struct target target, enum baton_wire_cluster_verb verb, const char *address,
                     json_t **status)
{
    struct password password;
    struct failure failure;
    baton_connection *connection = NULL;
    if (!target_read_password(&target, &password, &failure))
        return cli_fail(EXIT_WRONG_CALL, "%s", failure.message);
    int exit_status = connect_to_any(target, &password, &connection);
    if (exit_status == EXIT_OK)
        exit_status = ask(connection, BATON_WIRE_CLUSTER_STATUS, NULL, status);
    struct report_text asked = report_string(json_object_get(*status, "node"), "address"),
                       primary = report_string(group_in(*status), "primary");
    if (exit_status == EXIT_OK && verb != BATON_WIRE_CLUSTER_STATUS && hears_another_primary(*status)) {
        baton_close(connection);
        target.host = primary.text;
        exit_status = connect_to_any(target, &password, &connection);
        if (verb >= BATON_WIRE_CLUSTER_PROMOTE) {
            verb = BATON_WIRE_CLUSTER_SWITCHOVER;
            address = asked.text;
        }
    }
    if (exit_status == EXIT_OK && verb != BATON_WIRE_CLUSTER_STATUS)
        exit_status = ask(connection, verb, address, status);
    baton_close(connection);
    return exit_status;
}

int cluster_main(int argc, char **argv)
{
    struct target target = TARGET_OF_OPERATOR;
    bool is_forced = false;
    const struct flag flags[] = {
        {"force", NULL, "for promote: go on even though acknowledged writes may be lost",
         .given = &is_forced},
        TARGET_FLAGS(&target),
        {0},
    };
    const struct usage usage = {
        .command = "cluster",
        .synopsis = "status | switchover [ADDRESS] | remove ADDRESS | promote",
        .description =
            "Shows and changes a node group: nodes that hold the same data. Ask any node of the group.\n"
            "An ADDRESS is HOST:PORT, as `status` shows it.\n\n"
            "  status      which node is the primary, and which have every acknowledged write\n"
            "  switchover  makes a backup the primary, with a short pause and no loss\n"
            "  remove      forgets a node that has stopped for good\n"
            "  promote     makes the node that you ask the primary. If that could lose writes, it says\n"
            "              which, and goes on only with --force. Stop the old primary before you force it.\n",
        .examples = "baton cluster status\n"
                    "baton cluster switchover 127.0.0.1:7187\n"
                    "baton cluster remove 127.0.0.1:7188\n"
                    "baton cluster promote --port 7187 --force\n",
        .flags = flags,
        .arguments_min = 1,
        .arguments_max = 2,
    };
    struct words arguments = cli_parse(&usage, argc, argv);
    enum baton_wire_cluster_verb verb = cli_choose("action", arguments.items[0], ACTIONS, COUNT_OF(ACTIONS));
    bool removes = verb == BATON_WIRE_CLUSTER_REMOVE;
    cli_expect_arguments(&usage, arguments, 1 + removes,
                         1 + (removes || verb == BATON_WIRE_CLUSTER_SWITCHOVER));
    if (is_forced && verb != BATON_WIRE_CLUSTER_PROMOTE)
        return cli_fail(EXIT_WRONG_CALL, "--force is only for promote");
    if (verb == BATON_WIRE_CLUSTER_PROMOTE && *target.host != '/' && strchr(target.host, ','))
        return cli_fail(EXIT_WRONG_CALL,
                        "promote acts on the node that it asks, so give --host just that one");

    json_t *status = NULL;
    int exit_status = carry_out(target, is_forced ? BATON_WIRE_CLUSTER_PROMOTE_BY_FORCE : verb,
                                arguments.count > 1 ? arguments.items[1] : NULL, &status);
    if (exit_status == EXIT_OK && json_is_string(json_object_get(status, "notice")))
        cli_notice("notice: %s", report_string(status, "notice").text);
    if (exit_status == EXIT_OK && target.json)
        print_json(json_incref(status));
    else if (exit_status == EXIT_OK)
        print_status(status);
    json_decref(status);
    return exit_status;
}
