/* CLUSTER's subcommands, by which Redis Cluster's clients find the slots. */
#include "blocks/recv/session_commands.h"

#include <inttypes.h>
#include <stdio.h>

struct report {
    const struct cluster_records *records;
    const struct node_address *self;
    enum resp_version version;
};

struct node_id {
    char text[sizeof "0123456789012345678901234567890123456789"];
};

/* One member of a group, with the primary as the first. */
struct node {
    const struct group_member *member;
    bool is_primary, is_self, is_linked;
};

/* Clients expect 40 hexadecimal digits, and redis-cli shows only the first eight. */
static struct node_id id_of(uint64_t disk)
{
    struct node_id id;
    snprintf(id.text, sizeof id.text, "%016" PRIx64 "%024d", disk, 0);
    return id;
}

static struct node node_at(const struct report *report, const struct known_group *group, unsigned place)
{
    unsigned primary = (unsigned)(known_group_primary(group) - group->record.members);
    unsigned index = (primary + place) % group->record.member_count;
    const struct group_member *member = &group->record.members[index];
    return (struct node){member, place == 0, node_address_equals(&member->address, report->self),
                         group->is_linked[index]};
}

static int answer(struct session_call *call, void (*write)(const struct report *report, struct buffer *reply),
                  struct buffer *reply)
{
    struct sharding *sharding = call->recv->pipeline->sharding;
    if (!sharding)
        return reply_error(reply, REPLY_NOT_A_CLUSTER);
    pthread_mutex_lock(&sharding->lock);
    if (sharding->records)
        write(&(struct report){sharding->records, &sharding->address, session_version(call)}, reply);
    else
        reply_error(reply, "CLUSTERDOWN This node has yet to read the cluster's records from etcd");
    pthread_mutex_unlock(&sharding->lock);
    return BATON_OK;
}

/* Clients connect to all nodes that they are given. */
static bool is_listed(struct node node)
{
    return node.is_primary || (node.is_linked && node.member->is_in_sync);
}

static void write_range(const struct report *report, const struct known_group *group, struct slot_range range,
                        struct buffer *reply)
{
    size_t count = 0;
    for (unsigned i = 0; i < group->record.member_count; i++)
        count += is_listed(node_at(report, group, i));
    reply_array(reply, 2 + count);
    reply_integer(reply, range.first);
    reply_integer(reply, range.end - 1);
    for (unsigned i = 0; i < group->record.member_count; i++) {
        struct node node = node_at(report, group, i);
        if (!is_listed(node))
            continue;
        struct host_and_port parts = node_address_split(&node.member->address);
        reply_array(reply, 4);
        reply_string(reply, parts.host);
        reply_integer(reply, parts.port);
        reply_string(reply, id_of(node.member->disk).text);
        reply_map(reply, report->version, 0);
    }
}

/* The next run of slots that a known group has. NULL at the end. */
static const struct known_group *next_range(const struct cluster_records *records, struct slot_range *range)
{
    const uint16_t *owners = records->map.owners;
    const struct known_group *group = NULL;
    while (!group && (range->first = range->end) < SLOT_COUNT) {
        while (range->end < SLOT_COUNT && owners[range->end] == owners[range->first])
            range->end++;
        group = cluster_records_group(records, owners[range->first]);
    }
    return group;
}

/* NULL stands for all groups. */
static size_t count_ranges(const struct cluster_records *records, const struct known_group *wanted)
{
    size_t count = 0;
    const struct known_group *group;
    for (struct slot_range range = {0}; (group = next_range(records, &range));)
        count += !wanted || group == wanted;
    return count;
}

static void write_slots(const struct report *report, struct buffer *reply)
{
    reply_array(reply, count_ranges(report->records, NULL));
    const struct known_group *group;
    for (struct slot_range range = {0}; (group = next_range(report->records, &range));)
        write_range(report, group, range, reply);
}

int cluster_commands_slots(struct session_call *call, struct buffer *reply)
{
    return answer(call, write_slots, reply);
}

static void put_number(struct buffer *reply, const char *name, int64_t number)
{
    reply_string(reply, name);
    reply_integer(reply, number);
}

/* A primary that is not heard has failed at once, though the record still names it. That keeps go-redis
 * asking until there is a new one; told "online", it would go on dialling the old one. */
static const char *health_of(struct node node)
{
    return !node.is_linked ? "fail" : node.member->is_in_sync ? "online" : "loading";
}

static void write_shard_node(const struct report *report, struct node node, struct buffer *reply)
{
    struct host_and_port parts = node_address_split(&node.member->address);
    reply_map(reply, report->version, 7);
    reply_named_text(reply, "id", id_of(node.member->disk).text);
    put_number(reply, "port", parts.port);
    reply_named_text(reply, "ip", parts.host);
    reply_named_text(reply, "endpoint", parts.host);
    reply_named_text(reply, "role", node.is_primary ? "master" : "replica");
    put_number(reply, "replication-offset", 0);
    reply_named_text(reply, "health", health_of(node));
}

static void write_shards(const struct report *report, struct buffer *reply)
{
    const struct cluster_records *records = report->records;
    reply_array(reply, records->group_count);
    for (const struct known_group *group = records->groups; group < records->groups + records->group_count;
         group++) {
        reply_map(reply, report->version, 2);
        reply_string(reply, "slots");
        reply_array(reply, 2 * count_ranges(records, group));
        const struct known_group *owner;
        for (struct slot_range range = {0}; (owner = next_range(records, &range));) {
            if (owner != group)
                continue;
            reply_integer(reply, range.first);
            reply_integer(reply, range.end - 1);
        }
        reply_string(reply, "nodes");
        reply_array(reply, group->record.member_count);
        for (unsigned i = 0; i < group->record.member_count; i++)
            write_shard_node(report, node_at(report, group, i), reply);
    }
}

int cluster_commands_shards(struct session_call *call, struct buffer *reply)
{
    return answer(call, write_shards, reply);
}

/* Nodes talk to each other on the clients' port. A group's revision serves as its configuration's epoch. */
static void write_line(const struct report *report, const struct known_group *group, struct node node,
                       struct buffer *text)
{
    struct host_and_port parts = node_address_split(&node.member->address);
    buffer_printf(text, "%s %s:%u@%u %s%s%s %s 0 0 %" PRIu64 " %s", id_of(node.member->disk).text, parts.host,
                  parts.port, parts.port, node.is_self ? "myself," : "", node.is_primary ? "master" : "slave",
                  node.is_linked ? "" : ",fail?",
                  node.is_primary ? "-" : id_of(group->record.primary_disk).text, group->revision,
                  node.is_linked ? "connected" : "disconnected");
    const struct known_group *owner;
    for (struct slot_range range = {0}; node.is_primary && (owner = next_range(report->records, &range));) {
        if (owner == group)
            buffer_printf(text, " %u", range.first);
        if (owner == group && range.end > range.first + 1)
            buffer_printf(text, "-%u", range.end - 1);
    }
    buffer_printf(text, "\n");
}

static void write_nodes(const struct report *report, struct buffer *reply)
{
    const struct cluster_records *records = report->records;
    struct buffer text = {0};
    for (const struct known_group *group = records->groups; group < records->groups + records->group_count;
         group++)
        for (unsigned i = 0; i < group->record.member_count; i++)
            write_line(report, group, node_at(report, group, i), &text);
    session_reply_text(reply, report->version, &text);
}

int cluster_commands_nodes(struct session_call *call, struct buffer *reply)
{
    return answer(call, write_nodes, reply);
}

/* The state is ok while every slot has a group, even one that is down. Told "fail", clients would give up on
 * the other groups too. */
static void write_info(const struct report *report, struct buffer *reply)
{
    const struct cluster_records *records = report->records;
    unsigned assigned = 0, reachable = 0, node_count = 0, size = 0;
    const struct known_group *group;
    for (struct slot_range range = {0}; (group = next_range(records, &range));) {
        assigned += range.end - range.first;
        reachable += node_at(report, group, 0).is_linked ? range.end - range.first : 0;
    }
    for (group = records->groups; group < records->groups + records->group_count; group++) {
        node_count += group->record.member_count;
        size += count_ranges(records, group) > 0;
    }
    struct buffer text = {0};
    buffer_printf(&text,
                  "cluster_state:%s\r\ncluster_slots_assigned:%u\r\ncluster_slots_ok:%u\r\n"
                  "cluster_slots_pfail:%u\r\ncluster_slots_fail:0\r\ncluster_known_nodes:%u\r\n"
                  "cluster_size:%u\r\ncluster_current_epoch:%" PRIu64 "\r\n",
                  assigned == SLOT_COUNT ? "ok" : "fail", assigned, reachable, assigned - reachable,
                  node_count, size, records->latest_revision);
    session_reply_text(reply, report->version, &text);
}

int cluster_commands_info(struct session_call *call, struct buffer *reply)
{
    return answer(call, write_info, reply);
}

int cluster_commands_myid(struct session_call *call, struct buffer *reply)
{
    const struct pipeline *pipeline = call->recv->pipeline;
    if (!pipeline->sharding)
        return reply_error(reply, REPLY_NOT_A_CLUSTER);
    struct group_view view;
    membership_look(pipeline->membership, &view);
    return view.disk ? reply_string(reply, id_of(view.disk).text) : BATON_LOADING;
}

int cluster_commands_keyslot(struct session_call *call, struct buffer *reply)
{
    return call->recv->pipeline->sharding ? reply_integer(reply, slot_of_key(call->request.leading[2]))
                                          : reply_error(reply, REPLY_NOT_A_CLUSTER);
}
