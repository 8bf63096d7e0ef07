#include "cluster/status.h"

#include "common/print.h"

#include <stdlib.h>

enum { RANGES_SHOWN_MAX = 8 };

bool status_says(const json_t *object, const char *name, const char *text)
{
    return strcmp(report_string(object, name).text, text) == 0;
}

const json_t *status_node(const json_t *status)
{
    return json_object_get(status, "node");
}

const json_t *status_groups(const json_t *status)
{
    return json_object_get(status, "groups");
}

bool status_is_sharded(const json_t *status)
{
    return json_is_true(json_object_get(status_node(status), "sharded"));
}

unsigned status_number_of(const json_t *group)
{
    return (unsigned)json_integer_value(json_object_get(group, "group"));
}

const json_t *status_group(const json_t *status, unsigned number)
{
    const json_t *groups = status_groups(status);
    for (size_t i = 0; i < json_array_size(groups); i++)
        if (status_number_of(json_array_get(groups, i)) == number)
            return json_array_get(groups, i);
    return NULL;
}

const json_t *status_own_group(const json_t *status)
{
    return status_is_sharded(status) ? status_group(status, status_number_of(status_node(status)))
                                     : json_array_get(status_groups(status), 0);
}

static const json_t *member_with(const json_t *group, const char *name, const char *text)
{
    const json_t *members = json_object_get(group, "members");
    for (size_t i = 0; i < json_array_size(members); i++)
        if (status_says(json_array_get(members, i), name, text))
            return json_array_get(members, i);
    return NULL;
}

const json_t *status_group_with_member(const json_t *status, const char *address)
{
    const json_t *groups = status_groups(status);
    for (size_t i = 0; i < json_array_size(groups); i++)
        if (member_with(json_array_get(groups, i), "address", address))
            return json_array_get(groups, i);
    return NULL;
}

const json_t *status_running_move(const json_t *status)
{
    const json_t *move = json_object_get(status, "own_move");
    bool has_ended = status_says(move, "state", "done") || status_says(move, "state", "undone") ||
                     status_says(move, "state", "refused");
    return json_is_object(move) && !has_ended ? move : NULL;
}

struct slot_set status_slots(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    struct slot_set slots;
    return text && slot_set_parse(&slots, text) ? slots : (struct slot_set){0};
}

bool status_hears_primary(const json_t *group)
{
    return json_is_true(json_object_get(member_with(group, "state", "primary"), "linked"));
}

bool status_has_tables(const json_t *group)
{
    return json_is_true(json_object_get(group, "tables"));
}

bool status_is_of_backup(const json_t *status)
{
    return status_says(status_node(status), "role", "backup");
}

struct report_text status_describe_slots(const struct slot_set *slots)
{
    unsigned count = slot_set_count(slots), range_count = 1;
    if (count == 0)
        return (struct report_text){"no slots"};
    char *ranges = slot_set_format(slots);
    for (char *comma = ranges; (comma = strchr(comma, ',')); comma++)
        if (range_count++ == RANGES_SHOWN_MAX)
            *comma = '\0';
    struct report_text words = {""};
    report_append(&words, "%u %s (%s", count, count == 1 ? "slot" : "slots", ranges);
    if (range_count > RANGES_SHOWN_MAX)
        report_append(&words, ",... in %u ranges", range_count);
    report_append(&words, ")");
    free(ranges);
    return words;
}

struct report_text status_describe_share(const struct slot_set *slots, bool has_tables)
{
    struct report_text words = status_describe_slots(slots);
    if (has_tables)
        report_append(&words, slot_set_count(slots) ? ", and the tables" : ", only the tables");
    return words;
}

void status_describe_running_move(const json_t *status, struct failure *words)
{
    const json_t *node = status_node(status), *move = status_running_move(status);
    struct report_text trouble = report_string(node, "trouble");
    failure_set(words, "the move from group %u to group %.0f is still %s%s%s", status_number_of(node),
                report_number(move, "to"), report_string(move, "state").text, *trouble.text ? "; " : "",
                trouble.text);
}

static void print_member(const json_t *member)
{
    struct report_text state = report_string(member, "state");
    if (json_is_false(json_object_get(member, "linked")) && !status_says(member, "state", "absent"))
        report_append(&state, ", not heard from");
    else if (report_number(member, "lag_ms") > 0)
        report_append(&state, ", %s behind", quantity_duration(1e6 * report_number(member, "lag_ms")).text);
    printf("  %-24s %s\n", report_string(member, "address").text, state.text);
}

static void print_members(const json_t *group)
{
    const json_t *members = json_object_get(group, "members");
    for (size_t i = 0; i < json_array_size(members); i++)
        print_member(json_array_get(members, i));
}

static void print_only_group(const json_t *status)
{
    const json_t *node = status_node(status), *group = status_own_group(status);
    printf("cluster %s, group %u, term %.0f, as %s sees it\n", report_string(node, "cluster_name").text,
           status_number_of(group), report_number(group, "term"), report_string(node, "address").text);
    print_members(group);
}

static void print_shard(const json_t *group)
{
    struct slot_set slots = status_slots(group, "ranges");
    printf("group %u, term %.0f: %s\n", status_number_of(group), report_number(group, "term"),
           status_describe_share(&slots, status_has_tables(group)).text);
    print_members(group);
}

/* Only the source knows how far the move has come. */
static void print_move(const json_t *move, const json_t *running)
{
    struct slot_set slots = status_slots(move, "ranges");
    printf("moving: %s from group %.0f to group %.0f", status_describe_slots(&slots).text,
           report_number(move, "from"), report_number(move, "to"));
    if (running)
        printf("; %s, %.0f%% copied, %s sent", report_string(running, "state").text,
               100 * report_number(running, "copied"),
               quantity_bytes(report_number(running, "sent_bytes")).text);
    printf("\n");
}

static void print_shards(const json_t *status)
{
    const json_t *node = status_node(status), *groups = status_groups(status),
                 *map = json_object_get(status, "slot_map");
    printf("cluster %s, sharded, as %s of group %u sees it\n", report_string(node, "cluster_name").text,
           report_string(node, "address").text, status_number_of(node));
    for (size_t i = 0; i < json_array_size(groups); i++)
        print_shard(json_array_get(groups, i));
    if (json_is_object(json_object_get(map, "move")))
        print_move(json_object_get(map, "move"), status_running_move(status));
    struct slot_set unowned = status_slots(map, "unowned");
    if (slot_set_count(&unowned))
        printf("without a group: %s; `baton cluster rebalance --dry-run` says what to do\n",
               status_describe_slots(&unowned).text);
}

void status_print(const json_t *status)
{
    if (status_is_sharded(status))
        print_shards(status);
    else
        print_only_group(status);
    if (json_is_string(json_object_get(status_node(status), "trouble")))
        printf("trouble: %s\n", report_string(status_node(status), "trouble").text);
}
