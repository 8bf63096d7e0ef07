#include "common/shards.h"

#include "base/slots.h"
#include "base/text.h"
#include "common/cli.h"
#include "common/report.h"

#include <stdlib.h>

static const char *text_of(const json_t *object, const char *name, const char *if_absent)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text && *text ? text : if_absent;
}

static int number_of(const json_t *object, const char *name)
{
    return (int)report_number(object, name);
}

/* NULL after the last. */
static json_t *group_at(const json_t *shards, size_t place)
{
    return json_array_get(json_object_get(shards, "groups"), place);
}

/* NULL while the node has not read the slot map. */
static json_t *own_group(const json_t *shards)
{
    json_t *group;
    for (size_t i = 0; (group = group_at(shards, i)); i++)
        if (number_of(group, "group") == number_of(shards, "group"))
            break;
    return group;
}

json_t *shards_of(const baton_connection *connection)
{
    const baton_result *greeting = baton_last_result(connection);
    return greeting->length ? json_loadb(greeting->data, greeting->length, 0, NULL) : NULL;
}

char *shards_hosts_of_key(const json_t *shards, struct bytes key)
{
    const json_t *group, *node;
    struct slot_set slots;
    for (size_t i = 0; (group = group_at(shards, i)); i++)
        if (slot_set_parse(&slots, text_of(group, "ranges", "")) && slot_set_has_key(&slots, key))
            break;
    char *hosts = text_format("%s", "");
    for (size_t i = 0; (node = json_array_get(json_object_get(group, "nodes"), i)); i++) {
        char *shorter = hosts;
        hosts = text_format("%s%s,", shorter, json_is_string(node) ? json_string_value(node) : "");
        free(shorter);
    }
    return hosts;
}

bool shards_allow_load(const json_t *shards, bool is_on_kv, struct failure *failure)
{
    const json_t *group;
    for (size_t i = 0; (group = group_at(shards, i)); i++)
        if (is_on_kv ? number_of(group, "slots") == SLOT_COUNT : report_is_true(group, "tables"))
            break;
    if (!shards || (group && group == own_group(shards) && report_is_true(shards, "is_primary")))
        return true;
    if (group)
        return failure_set(failure, "the cluster is sharded, and its %s are at %s; give that as --host",
                           is_on_kv ? "keys" : "tables", text_of(group, "primary", "another node"));
    if (!own_group(shards))
        return failure_set(failure, "the cluster is sharded, and this node does not know its slots yet");
    return failure_set(
        failure,
        "the cluster is sharded, and group %d has only %d of the %d slots, but this load needs "
        "all its keys on one node. " SHARDS_LOAD_ADVICE "; a load on tables works too",
        number_of(shards, "group"), number_of(own_group(shards), "slots"), SLOT_COUNT);
}

void shards_note_one_node(const json_t *shards, const char *what)
{
    if (shards)
        cli_notice("the cluster is sharded, and %s %s alone, in group %d, which has %d of the %d slots", what,
                   text_of(shards, "address", "this node"), number_of(shards, "group"),
                   number_of(own_group(shards), "slots"), SLOT_COUNT);
}

static bool has_data(const json_t *group)
{
    return number_of(group, "slots") > 0 || report_is_true(group, "tables");
}

static char *describe_share(const json_t *group)
{
    const char *ranges = text_of(group, "ranges", NULL);
    return text_format("%s%s%s", ranges ? "slots " : "no slots", ranges ? ranges : "",
                       report_is_true(group, "tables") ? " and the tables" : "");
}

void shards_note_backup(const json_t *shards)
{
    if (!shards)
        return;
    const json_t *own = own_group(shards), *group;
    char *share = own ? describe_share(own) : text_format("this node does not know its slots yet");
    cli_notice("the cluster is sharded, and this backup holds only group %d: %s", number_of(shards, "group"),
               share);
    free(share);
    for (size_t i = 0; (group = group_at(shards, i)); i++) {
        if (group == own || !has_data(group))
            continue;
        share = describe_share(group);
        cli_notice("group %d, at %s, needs a backup of its own: %s", number_of(group, "group"),
                   text_of(group, "primary", "any of its nodes"), share);
        free(share);
    }
    if (report_is_true(shards, "is_moving"))
        cli_notice(
            "slots are moving, so the groups' backups may not fit together; take them again afterwards");
}

json_t *shards_backup_json(const json_t *shards)
{
    if (!shards)
        return NULL;
    json_t *own = own_group(shards), *others = json_array(), *group;
    for (size_t i = 0; (group = group_at(shards, i)); i++)
        if (group != own && has_data(group))
            json_array_append(others, group);
    return json_pack("{si sO? sO? sO? sb so}", "group", number_of(shards, "group"), "slots",
                     json_object_get(own, "slots"), "ranges", json_object_get(own, "ranges"), "tables",
                     json_object_get(own, "tables"), "is_moving", report_is_true(shards, "is_moving"),
                     "other_groups", others);
}
