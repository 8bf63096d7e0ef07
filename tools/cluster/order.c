#include "cluster/order.h"

#include "cluster/status.h"

#include <stdlib.h>

static int ask(baton_connection *connection, enum baton_wire_cluster_verb verb, const char *operand,
               json_t **status)
{
    json_decref(*status);
    return target_await_json(connection, baton_cluster(connection, verb, operand, NULL, NULL), status);
}

static int turn_to(const struct contacts *contacts, const char *hosts, baton_connection **connection,
                   json_t **status)
{
    baton_close(*connection);
    int exit_status = contacts_connect_to_any(contacts, hosts, connection);
    return exit_status == EXIT_OK ? ask(*connection, BATON_WIRE_CLUSTER_STATUS, NULL, status) : exit_status;
}

static bool can_forget(const json_t *group, unsigned unwanted)
{
    return status_hears_primary(group) && status_number_of(group) != unwanted;
}

/* NULL leaves it to the node's own group, which at worst says why it can't. */
static const json_t *group_in_charge(const json_t *status, enum baton_wire_cluster_verb verb,
                                     const char *operand)
{
    if (!operand)
        return NULL;
    if (verb != BATON_WIRE_CLUSTER_FORGET)
        return status_group_with_member(status, operand);
    unsigned unwanted = (unsigned)strtoul(operand, NULL, 10);
    const json_t *groups = status_groups(status), *group = status_own_group(status);
    for (size_t i = 0; !can_forget(group, unwanted) && i <= json_array_size(groups); i++)
        group = json_array_get(groups, i);
    return group;
}

/* Those that are heard from come first, since a dead machine costs a whole timeout. */
static struct report_text hosts_of(const json_t *group)
{
    const json_t *members = json_object_get(group, "members");
    struct report_text hosts = {""};
    for (int is_linked = 1; is_linked >= 0; is_linked--) {
        for (size_t i = 0; i < json_array_size(members); i++) {
            const json_t *member = json_array_get(members, i);
            if (json_is_true(json_object_get(member, "linked")) == is_linked)
                report_append(&hosts, "%s%s", *hosts.text ? "," : "", report_string(member, "address").text);
        }
    }
    return hosts;
}

/* A live primary carries out every order. To promote one of its backups is a switchover. */
static int give(const struct contacts *contacts, enum baton_wire_cluster_verb verb, const char *operand,
                baton_connection **connection, json_t **status)
{
    const json_t *group = group_in_charge(*status, verb, operand);
    int exit_status = EXIT_OK;
    if (group && group != status_own_group(*status))
        exit_status = turn_to(contacts, hosts_of(group).text, connection, status);
    if (exit_status != EXIT_OK)
        return exit_status;

    struct report_text asked = report_string(status_node(*status), "address");
    if (verb == BATON_WIRE_CLUSTER_SWITCHOVER && !operand && status_is_sharded(*status))
        cli_notice("switching over group %u, which is the group of %s",
                   status_number_of(status_node(*status)), asked.text);
    group = status_own_group(*status);
    if (status_is_of_backup(*status) && status_hears_primary(group)) {
        exit_status = turn_to(contacts, report_string(group, "primary").text, connection, status);
        if (verb == BATON_WIRE_CLUSTER_PROMOTE || verb == BATON_WIRE_CLUSTER_PROMOTE_BY_FORCE) {
            verb = BATON_WIRE_CLUSTER_SWITCHOVER;
            operand = asked.text;
        }
    }
    return exit_status == EXIT_OK ? ask(*connection, verb, operand, status) : exit_status;
}

int order_carry_out(const struct contacts *contacts, enum baton_wire_cluster_verb verb, const char *operand,
                    json_t **status)
{
    baton_connection *connection = NULL;
    int exit_status = turn_to(contacts, contacts->target.host, &connection, status);
    if (exit_status == EXIT_OK && verb != BATON_WIRE_CLUSTER_STATUS)
        exit_status = give(contacts, verb, operand, &connection, status);
    baton_close(connection);
    return exit_status;
}
