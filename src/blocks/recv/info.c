#include "blocks/recv/info.h"

#include <ctype.h>
#include <inttypes.h>
#include <unistd.h>

#include "blocks/recv/greeting.h"

static bool is_durable(const struct pipeline *pipeline)
{
    return pipeline->settings->durability != DURABILITY_NONE;
}

static void write_server(const struct recv *recv, struct buffer *text)
{
    const struct pipeline *pipeline = recv->pipeline;
    uint64_t uptime_seconds = (recv->block.worker->now_ns - pipeline->started_ns) / NS_PER_SECOND;
    buffer_printf(text, "redis_version:" REDIS_VERSION_FOLLOWED "\r\nredis_mode:standalone\r\n");
    buffer_printf(text, "server_name:baton\r\nbaton_version:" BATON_VERSION "\r\n");
    buffer_printf(text, "process_id:%d\r\ntcp_port:%u\r\n", getpid(), pipeline->outside.port);
    buffer_printf(text, "uptime_in_seconds:%" PRIu64 "\r\n", uptime_seconds);
}

static void write_clients(const struct recv *recv, struct buffer *text)
{
    buffer_printf(text, "connected_clients:%u\r\nmaxclients:%u\r\n",
                  atomic_load(&recv->pipeline->admission.connection_count),
                  recv->pipeline->admission.max_clients);
    buffer_printf(text, "blocked_clients:%u\r\n", atomic_load(&recv->pipeline->admission.blocked_clients));
}

static void write_memory(const struct recv *recv, struct buffer *text)
{
    const struct pipeline *pipeline = recv->pipeline;
    uint64_t used_bytes = store_used_bytes(&pipeline->store);
    buffer_printf(text, "used_memory:%" PRIu64 "\r\nmaxmemory:%zu\r\nmaxmemory_policy:noeviction\r\n",
                  used_bytes, pipeline->settings->data_memory);
}

static void write_persistence(const struct recv *recv, struct buffer *text)
{
    buffer_printf(text, "loading:%d\r\naof_enabled:%d\r\n", pipeline_is_loading(recv->pipeline),
                  is_durable(recv->pipeline));
}

static void write_stats(const struct recv *recv, struct buffer *text)
{
    const struct pipeline *pipeline = recv->pipeline;
    struct tally sum;
    tallies_sum(&pipeline->tallies, &sum);
    uint64_t requests = counter_get(&sum.requests);
    buffer_printf(text, "total_connections_received:%" PRIu64 "\r\ntotal_commands_processed:%" PRIu64 "\r\n",
                  counter_get(&pipeline->admission.accepted), requests);
}

static void write_replication(const struct recv *recv, struct buffer *text)
{
    (void)recv;
    buffer_printf(text, "role:master\r\nconnected_slaves:0\r\n");
}

static void write_cluster(const struct recv *recv, struct buffer *text)
{
    (void)recv;
    buffer_printf(text, "cluster_enabled:0\r\n");
}

static void write_keyspace(const struct recv *recv, struct buffer *text)
{
    for (unsigned database = 0; database < DATABASE_COUNT; database++) {
        struct key_counts counts = store_count_keys(&recv->pipeline->store, database);
        if (counts.keys)
            buffer_printf(text, "db%u:keys=%" PRIu64 ",expires=%" PRIu64 ",avg_ttl=0\r\n", database,
                          counts.keys, counts.with_deadline);
    }
}

static const struct section {
    const char *name;
    void (*write)(const struct recv *recv, struct buffer *text);
} sections[] = {
    {"server", write_server},           {"clients", write_clients},   {"memory", write_memory},
    {"persistence", write_persistence}, {"stats", write_stats},       {"replication", write_replication},
    {"cluster", write_cluster},         {"keyspace", write_keyspace},
};

static bool is_wanted(const struct section *section, struct bytes names)
{
    if (names.length == 0)
        return true;
    for (struct bytes name; resp_arguments_next(&names, &name);)
        if (resp_argument_is(name, section->name) || resp_argument_is(name, "default") ||
            resp_argument_is(name, "all") || resp_argument_is(name, "everything"))
            return true;
    return false;
}

int info_report(struct session_call *call, struct buffer *reply)
{
    struct buffer text = {0};
    for (const struct section *section = sections; section < sections + COUNT_OF(sections); section++) {
        if (!is_wanted(section, resp_request_after(&call->request, 0)))
            continue;
        buffer_printf(&text, "%s# %c%s\r\n", text.length ? "\r\n" : "", toupper(section->name[0]),
                      section->name + 1);
        section->write(call->recv, &text);
    }
    reply_verbatim(reply, session_version(call), buffer_bytes(&text));
    reply->failed |= text.failed;
    buffer_free(&text);
    return BATON_OK;
}

int info_time(struct session_call *call, struct buffer *reply)
{
    return command_tell_time(call->recv->pipeline->outside.time, reply);
}
