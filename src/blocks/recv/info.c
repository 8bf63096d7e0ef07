/* What the node tells Redis clients about itself: INFO and TIME. */
#include "blocks/recv/session_commands.h"

#include <inttypes.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "blocks/recv/replication.h"
#include "machine/process_usage.h"

enum { SECONDS_IN_A_DAY = 24 * 60 * 60 };

struct report {
    const struct recv *recv;
    struct pipeline *pipeline;
    struct tally tally; /* since CONFIG RESETSTAT */
    struct buffer text;
};

static void put_number(struct report *report, const char *name, uint64_t number)
{
    buffer_printf(&report->text, "%s:%" PRIu64 "\r\n", name, number);
}

static void put_count(struct report *report, const char *name, const struct counter *counter)
{
    put_number(report, name, counter_get(counter));
}

static void put_text(struct report *report, const char *name, const char *text)
{
    buffer_printf(&report->text, "%s:%s\r\n", name, text);
}

static void put_bytes(struct report *report, const char *name, uint64_t bytes)
{
    put_number(report, name, bytes);
    double amount = (double)bytes;
    const char *unit = "BKMGT";
    for (; amount >= KIB && unit[1]; unit++)
        amount /= KIB;
    buffer_printf(&report->text, "%s_human:%.*f%c\r\n", name, *unit == 'B' ? 0 : 2, amount, *unit);
}

/* The hash's secret is new at each start, and its digest tells nothing about it. */
static void put_run_id(struct report *report)
{
    const struct key_hasher *hasher = &report->pipeline->store.hasher;
    uint8_t digest[SHA256_DIGEST_LENGTH] = {0};
    SHA256(hasher->secret, sizeof hasher->secret, digest);
    char digits[2 * SHA_DIGEST_LENGTH + 1];
    for (size_t i = 0; i < SHA_DIGEST_LENGTH; i++)
        snprintf(digits + 2 * i, sizeof digits - 2 * i, "%02x", digest[i]);
    put_text(report, "run_id", digits);
}

static void write_server(struct report *report)
{
    const struct pipeline *pipeline = report->pipeline;
    uint64_t uptime_seconds = (report->recv->block.worker->now_ns - pipeline->started_ns) / NS_PER_SECOND;
    put_text(report, "redis_version", REDIS_VERSION_FOLLOWED);
    put_text(report, "redis_mode", report->pipeline->sharding ? "cluster" : "standalone");
    put_text(report, "server_name", "baton");
    put_text(report, "baton_version", BATON_VERSION);
    put_text(report, "os", "Linux");
    put_number(report, "arch_bits", 8 * sizeof(void *));
    put_number(report, "process_id", (uint64_t)getpid());
    put_run_id(report);
    put_number(report, "tcp_port", pipeline->outside.port);
    put_number(report, "server_time_usec", (uint64_t)pipeline->outside.time->unix_us(pipeline->outside.time));
    put_number(report, "uptime_in_seconds", uptime_seconds);
    put_number(report, "uptime_in_days", uptime_seconds / SECONDS_IN_A_DAY);
}

static void write_clients(struct report *report)
{
    const struct admission *admission = &report->pipeline->admission;
    put_number(report, "connected_clients", atomic_load(&admission->connection_count));
    put_number(report, "maxclients", admission->max_clients);
    put_number(report, "blocked_clients", atomic_load(&admission->blocked_clients));
    put_number(report, "open_transactions", atomic_load(&admission->open_transactions));
    put_number(report, "open_scans", atomic_load(&admission->open_scans));
}

static void write_memory(struct report *report)
{
    struct pipeline *pipeline = report->pipeline;
    uint64_t used_bytes = store_used_bytes(&pipeline->store),
             resident_bytes = process_usage_read().resident_bytes;
    put_bytes(report, "used_memory", used_bytes);
    put_bytes(report, "used_memory_rss", resident_bytes);
    put_bytes(report, "used_memory_peak", MAX(store_note_peak(&pipeline->store), used_bytes));
    put_number(report, "used_memory_dataset", used_bytes);
    put_bytes(report, "total_system_memory", pipeline->config->machine.memory_bytes);
    put_bytes(report, "maxmemory", pipeline->settings->data_memory);
    put_text(report, "maxmemory_policy",
             settings_find("EvictionPolicy")->choices[pipeline->settings->eviction_policy]);
    buffer_printf(&report->text, "mem_fragmentation_ratio:%.2f\r\n",
                  (double)resident_bytes / (double)MAX(used_bytes, 1));
    put_number(report, "mem_clients_normal",
               quota_used(&pipeline->buffers.input) + quota_used(&pipeline->buffers.output));
}

/* A checkpoint stands for an RDB file, and redo for the append-only file. */
static void write_persistence(struct report *report)
{
    const struct durable_state *durability = &report->pipeline->durability;
    const struct redo_space *space = &durability->space;
    put_number(report, "loading", pipeline_is_loading(report->pipeline));
    put_number(report, "rdb_bgsave_in_progress", atomic_load(&durability->is_checkpointing));
    put_number(report, "rdb_last_save_time", counter_get(&durability->checkpoint_unix_ms) / 1000);
    put_text(report, "rdb_last_bgsave_status", atomic_load(&space->has_no_checkpoints) ? "err" : "ok");
    put_number(report, "aof_enabled", pipeline_is_durable(report->pipeline));
    put_number(report, "aof_rewrite_in_progress", 0);
    put_text(report, "aof_last_write_status",
             redo_space_is_full(space) || atomic_load(&space->has_lost_files) ? "err" : "ok");
    put_count(report, "aof_current_size", &space->used);
}

/* A recv block that has not brought its figure up to date has been asleep. */
static uint64_t requests_per_second(const struct report *report)
{
    const struct shape *shape = report->pipeline->shape;
    uint64_t sum = 0;
    for (unsigned i = 0; i < shape->counts[BLOCK_RECV]; i++) {
        const struct request_rate *rate = &recv_of(shape->blocks[BLOCK_RECV][i])->rate;
        if (counter_get(&rate->until_ns) + 2 * REQUEST_RATE_WINDOW_NS > report->recv->block.worker->now_ns)
            sum += counter_get(&rate->per_second);
    }
    return sum;
}

static void put_topic_count(struct report *report, const char *name, enum topic_kind kind)
{
    put_number(report, name, topics_count_names(&report->pipeline->shape->topics, kind));
}

static void write_stats(struct report *report)
{
    const struct tally *tally = &report->tally;
    put_count(report, "total_connections_received", &tally->connections);
    put_count(report, "total_commands_processed", &tally->requests);
    put_number(report, "instantaneous_ops_per_sec", requests_per_second(report));
    put_count(report, "total_net_input_bytes", &tally->received_bytes);
    put_count(report, "total_net_output_bytes", &tally->sent_bytes);
    put_count(report, "rejected_connections", &tally->rejected_connections);
    put_count(report, "client_output_buffer_limit_disconnections", &tally->dropped_connections);
    put_count(report, "expired_keys", &tally->expired);
    put_count(report, "evicted_keys", &tally->evicted);
    put_count(report, "keyspace_hits", &tally->hits);
    put_count(report, "keyspace_misses", &tally->misses);
    put_topic_count(report, "pubsub_channels", TOPIC_CHANNEL);
    put_topic_count(report, "pubsub_patterns", TOPIC_PATTERN);
    put_topic_count(report, "pubsubshard_channels", TOPIC_SHARD_CHANNEL);
    uint64_t errors = 0;
    for (enum error_name name = 0; name < ERROR_NAME_COUNT; name++)
        errors += counter_get(&tally->errors[name]);
    put_number(report, "total_error_replies", errors);
    put_count(report, "total_commits", &tally->commits);
    put_count(report, "total_aborts", &tally->aborts);
    put_count(report, "total_lock_waits", &tally->lock_waits);
}

static void write_replication(struct report *report)
{
    replication_write_info(report->pipeline, &report->text);
}

static void write_cpu(struct report *report)
{
    struct process_usage usage = process_usage_read();
    buffer_printf(&report->text, "used_cpu_sys:%.6f\r\nused_cpu_user:%.6f\r\n",
                  (double)usage.system_ns / NS_PER_SECOND, (double)usage.user_ns / NS_PER_SECOND);
}

static void write_commandstats(struct report *report)
{
    const struct command *command;
    for (unsigned number = 0; (command = command_index_numbered(number)); number++) {
        const struct command_tally *tally = &report->tally.commands[number];
        uint64_t calls = counter_get(&tally->calls), ns = counter_get(&tally->ns);
        uint64_t rejected = counter_get(&tally->rejected), failed = counter_get(&tally->failed);
        if (calls || rejected || failed)
            buffer_printf(&report->text,
                          "cmdstat_%s:calls=%" PRIu64 ",usec=%" PRIu64
                          ",usec_per_call=%.2f,rejected_calls=%" PRIu64 ",failed_calls=%" PRIu64 "\r\n",
                          command->name, calls, ns / NS_PER_US,
                          (double)ns / NS_PER_US / (double)MAX(calls, 1), rejected, failed);
    }
}

static void write_errorstats(struct report *report)
{
    for (enum error_name name = 0; name < ERROR_NAME_COUNT; name++)
        if (counter_get(&report->tally.errors[name]))
            buffer_printf(&report->text, "errorstat_%s:count=%" PRIu64 "\r\n", ERROR_NAMES[name],
                          counter_get(&report->tally.errors[name]));
}

static void write_cluster(struct report *report)
{
    put_number(report, "cluster_enabled", report->pipeline->sharding != NULL);
}

static void write_keyspace(struct report *report)
{
    const struct store *store = &report->pipeline->store;
    int64_t now_ms = worker_unix_ms(report->recv->block.worker);
    for (unsigned database = 0; database < DATABASE_COUNT; database++) {
        struct key_counts counts = store_count_keys(store, database);
        if (counts.keys)
            buffer_printf(&report->text, "db%u:keys=%" PRIu64 ",expires=%" PRIu64 ",avg_ttl=%" PRIu64 "\r\n",
                          database, counts.keys, counts.with_deadline,
                          store_mean_left_ms(store, database, now_ms));
    }
}

static const struct section {
    const char *title;
    void (*write)(struct report *report);
} sections[] = {
    {"Server", write_server},
    {"Clients", write_clients},
    {"Memory", write_memory},
    {"Persistence", write_persistence},
    {"Stats", write_stats},
    {"Replication", write_replication},
    {"CPU", write_cpu},
    {"Commandstats", write_commandstats},
    {"Errorstats", write_errorstats},
    {"Cluster", write_cluster},
    {"Keyspace", write_keyspace},
};

static bool is_wanted(const struct section *section, struct bytes names)
{
    bool is_default = section->write != write_commandstats;
    if (names.length == 0)
        return is_default;
    for (struct bytes name; resp_arguments_next(&names, &name);)
        if (text_is((const char *)name.data, name.length, section->title) ||
            (is_default && resp_argument_is(name, "default")) || resp_argument_is(name, "all") ||
            resp_argument_is(name, "everything"))
            return true;
    return false;
}

int info_report(struct session_call *call, struct buffer *reply)
{
    struct report report = {.recv = call->recv, .pipeline = call->recv->pipeline};
    tallies_sum_since_reset(&report.pipeline->tallies, &report.tally);
    for (const struct section *section = sections; section < sections + COUNT_OF(sections); section++) {
        if (!is_wanted(section, resp_request_after(&call->request, 0)))
            continue;
        buffer_printf(&report.text, "%s# %s\r\n", report.text.length ? "\r\n" : "", section->title);
        section->write(&report);
    }
    session_reply_text(reply, session_version(call), &report.text);
    worker_check_quota(call->recv->block.worker);
    return BATON_OK;
}

int info_time(struct session_call *call, struct buffer *reply)
{
    return command_tell_time(call->recv->pipeline->outside.time, reply);
}
