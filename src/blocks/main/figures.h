/* Every number that a node reports. Each is one row here and one assignment in snapshot.c; the stats JSON and
 * /metrics follow from the rows, and docs/reference/metrics.md is tested against them. */
#pragma once

#include <stdint.h>

enum figure_unit {
    UNIT_NUMBER,
    UNIT_NS,        /* /metrics shows seconds */
    UNIT_PER_MILLE, /* shown from 0 to 1 */
    UNIT_FLAG,
};

/* X(name in JSON, metric, unit, help). A metric that ends in _total never goes back. */
/* clang-format off */
#define NODE_FIGURES(X) \
    X(uptime_ns,         "baton_uptime_seconds",        UNIT_NS,     "Time since the node started") \
    X(ops,               "baton_operations_total",      UNIT_NUMBER, "Reads and writes of rows; a command counts once for each of its keys") \
    X(ldm_reads,         "baton_ldm_reads_total",       UNIT_NUMBER, "Reads served by the ldm block that owns the key") \
    X(query_reads,       "baton_query_reads_total",     UNIT_NUMBER, "Reads served by a query block, in place of the ldm") \
    X(syscalls,          "baton_syscalls_total",        UNIT_NUMBER, "System calls of all threads") \
    X(reshapes,          "baton_reshapes_total",        UNIT_NUMBER, "Changes of the thread layout or of SchedulerResponsiveness while the node runs") \
    X(requests,          "baton_requests_total",        UNIT_NUMBER, "Requests received, of all protocols") \
    X(hits,              "baton_hits_total",            UNIT_NUMBER, "Reads that found their key") \
    X(misses,            "baton_misses_total",          UNIT_NUMBER, "Reads that did not find their key") \
    X(expired,           "baton_expired_keys_total",    UNIT_NUMBER, "Keys removed because their time to live had ended") \
    X(evicted,           "baton_evicted_keys_total",    UNIT_NUMBER, "Keys removed to stay within DataMemory") \
    X(commits,           "baton_commits_total",         UNIT_NUMBER, "Native transactions and EXECs that took effect") \
    X(aborts,            "baton_aborts_total",          UNIT_NUMBER, "Native transactions that were rolled back, and EXECs that did not run") \
    X(lock_waits,        "baton_lock_waits_total",      UNIT_NUMBER, "Requests that had to wait for a lock") \
    X(received_bytes,    "baton_received_bytes_total",  UNIT_NUMBER, "Bytes of requests received") \
    X(sent_bytes,        "baton_sent_bytes_total",      UNIT_NUMBER, "Bytes of replies and published messages sent") \
    X(rejected_clients,  "baton_rejected_connections_total", UNIT_NUMBER, "Clients turned away at MaxClients") \
    X(rows,              "baton_rows",                  UNIT_NUMBER, "Keys in all databases, and rows in all tables") \
    X(memory_used,       "baton_memory_used_bytes",     UNIT_NUMBER, "Memory of rows and indexes") \
    X(memory_limit,      "baton_memory_limit_bytes",    UNIT_NUMBER, "The most memory for rows and indexes (DataMemory)") \
    X(evicts,            "baton_evicts",                UNIT_FLAG,   "Whether a full node evicts keys, rather than refuse writes (EvictionPolicy)") \
    X(memory_resident,   "baton_memory_resident_bytes", UNIT_NUMBER, "The whole process's resident memory") \
    X(input_memory,      "baton_input_memory_bytes",    UNIT_NUMBER, "Memory of requests, with their locks, queued commands and scans") \
    X(output_memory,     "baton_output_memory_bytes",   UNIT_NUMBER, "Memory of unsent replies") \
    X(connections,       "baton_connections",           UNIT_NUMBER, "Open client sockets") \
    X(max_clients,       "baton_connections_limit",     UNIT_NUMBER, "The most client sockets allowed") \
    X(blocked_clients,   "baton_blocked_clients",       UNIT_NUMBER, "Clients that wait in a blocking command") \
    X(open_transactions, "baton_open_transactions",     UNIT_NUMBER, "Transactions that have not ended") \
    X(open_scans,        "baton_open_scans",            UNIT_NUMBER, "Scans that have not ended") \
    X(partitions,        "baton_partitions",            UNIT_NUMBER, "Partitions that the rows are spread over (PartitionsPerNode)") \
    X(responsiveness,    "baton_responsiveness",        UNIT_NUMBER, "SchedulerResponsiveness in force, from 0 to 10; higher means smaller batches")

#define DURABILITY_FIGURES(X) \
    X(epoch,               "baton_epoch",                     UNIT_NUMBER,    "The epoch that new writes join. An epoch is the writes that go to disk with one sync") \
    X(durable_epoch,       "baton_durable_epoch",             UNIT_NUMBER,    "The last epoch that is on disk") \
    X(redo_used,           "baton_redo_used_bytes",           UNIT_NUMBER,    "Bytes of the redo log that a restart would replay") \
    X(redo_size,           "baton_redo_size_bytes",           UNIT_NUMBER,    "The size of the redo log: RedoLogSize, or less on a small disk") \
    X(disk_full,           "baton_disk_full",                 UNIT_FLAG,      "Whether writes are refused because the disk is full") \
    X(files_lost,          "baton_files_lost",                UNIT_FLAG,      "Whether writes are refused because files of DataDir were moved or removed") \
    X(checkpoints,         "baton_checkpoints_total",         UNIT_NUMBER,    "Checkpoints completed. A checkpoint is a copy of all rows on disk") \
    X(checkpoint_running,  "baton_checkpoint_running",        UNIT_FLAG,      "Whether a checkpoint is being written") \
    X(checkpoint_progress, "baton_checkpoint_progress_ratio", UNIT_PER_MILLE, "How much of the running checkpoint is done, from 0 to 1") \
    X(background_share,    "baton_background_share_ratio",    UNIT_PER_MILLE, "The share of a busy thread's time that checkpoints and other background work may take") \
    X(recovery_progress,   "baton_recovery_progress_ratio",   UNIT_PER_MILLE, "How much of its files the node has loaded since its start, from 0 to 1")

/* Only a node with an Arbiter has these, and only a sharded one the last four. */
#define GROUP_FIGURES(X) \
    X(primary,    "baton_group_primary",         UNIT_FLAG,   "Whether this node serves as the primary") \
    X(term,       "baton_group_term",            UNIT_NUMBER, "The group's term, which each new primary raises") \
    X(members,    "baton_group_members",         UNIT_NUMBER, "Nodes that belong to the group") \
    X(in_sync,    "baton_group_in_sync",         UNIT_NUMBER, "Nodes of the group that have every acknowledged write") \
    X(lag_epochs, "baton_group_lag_epochs",      UNIT_NUMBER, "Epochs that this backup lacks; on the primary, those of its slowest backup") \
    X(lag_ns,     "baton_group_lag_seconds",     UNIT_NS,     "How far this backup is behind; on the primary, its slowest backup") \
    X(takeovers,  "baton_group_takeovers_total", UNIT_NUMBER, "Times that this node became the primary") \
    X(arbiter_up, "baton_group_arbiter_up",      UNIT_FLAG,   "Whether etcd answers, and has the group's record") \
    X(slots,        "baton_shard_slots",              UNIT_NUMBER, "Hash slots that this node's group owns, of 16384") \
    X(hidden_keys,  "baton_shard_hidden_keys",        UNIT_NUMBER, "Keys that clients do not see: a move of slots is bringing them, or has left them behind") \
    X(moves_done,   "baton_shard_moves_done_total",   UNIT_NUMBER, "Moves of slots from this node to another group that were completed") \
    X(moves_undone, "baton_shard_moves_undone_total", UNIT_NUMBER, "Moves of slots from this node that were called off")

#define THREAD_FIGURES(X) \
    X(cpu_ns,           "baton_thread_cpu_seconds_total",       UNIT_NS,     "CPU time that the thread has used") \
    X(busy_ns,          "baton_thread_busy_seconds_total",      UNIT_NS,     "CPU time spent on work, without the time spent spinning") \
    X(spin_ns,          "baton_thread_spin_seconds_total",      UNIT_NS,     "Time spent spinning: looking for work without going to sleep") \
    X(sleep_ns,         "baton_thread_sleep_seconds_total",     UNIT_NS,     "Time spent asleep") \
    X(run_delay_ns,     "baton_thread_run_delay_seconds_total", UNIT_NS,     "Time spent waiting for a CPU") \
    X(signals,          "baton_thread_signals_total",           UNIT_NUMBER, "Signals that the thread has handled. A signal is a message between two blocks") \
    X(flushes,          "baton_thread_flushes_total",           UNIT_NUMBER, "Batches of signals that the thread has passed on to other blocks") \
    X(sends,            "baton_thread_sends_total",             UNIT_NUMBER, "Writes to sockets") \
    X(wakeups,          "baton_thread_wakeups_total",           UNIT_NUMBER, "Times that the thread slept and was woken") \
    X(syscalls,         "baton_thread_syscalls_total",          UNIT_NUMBER, "System calls") \
    X(context_switches, "baton_thread_context_switches_total",  UNIT_NUMBER, "Times that the thread left its CPU") \
    X(page_faults,      "baton_thread_page_faults_total",       UNIT_NUMBER, "Minor and major page faults") \
    X(instructions,     "baton_thread_instructions_total",      UNIT_NUMBER, "Instructions, by the CPU's counter") \
    X(cycles,           "baton_thread_cycles_total",            UNIT_NUMBER, "Cycles, by the CPU's counter") \
    X(cache_misses,     "baton_thread_cache_misses_total",      UNIT_NUMBER, "Cache misses, by the CPU's counter")

#define BLOCK_FIGURES(X) \
    X(signals,     "baton_block_signals_total",      UNIT_NUMBER, "Signals that the block has handled. A block is one stage of a request's way") \
    X(batches,     "baton_block_batches_total",      UNIT_NUMBER, "Turns in which the block had work") \
    X(busy_ns,     "baton_block_busy_seconds_total", UNIT_NS,     "Time that the block has spent on work, estimated from samples") \
    X(queue_depth, "baton_block_queue_depth",        UNIT_NUMBER, "Signals that were waiting for the block at its last turn")

#define TABLE_FIGURES(X) \
    X(rows,  "baton_table_rows",  UNIT_NUMBER, "Rows of a table") \
    X(bytes, "baton_table_bytes", UNIT_NUMBER, "Memory of a table's rows and indexes")
/* clang-format on */

/* null in JSON, and left out of /metrics. */
#define FIGURE_UNAVAILABLE UINT64_MAX

struct figure {
    const char *name, *metric;
    enum figure_unit unit;
    const char *help;
};

/* Each of these holds a table's values, both by name and in the order of its rows. */
#define FIGURE_MEMBER(name, ...) uint64_t name;
#define FIGURE_VALUES(FIGURES)                                                       \
    {                                                                                \
        struct {                                                                     \
            FIGURES(FIGURE_MEMBER)                                                   \
        };                                                                           \
        uint64_t values[sizeof(struct {FIGURES(FIGURE_MEMBER)}) / sizeof(uint64_t)]; \
    }

union node_figures FIGURE_VALUES(NODE_FIGURES);
union durability_figures FIGURE_VALUES(DURABILITY_FIGURES);
union group_figures FIGURE_VALUES(GROUP_FIGURES);
union thread_figures FIGURE_VALUES(THREAD_FIGURES);
union block_figures FIGURE_VALUES(BLOCK_FIGURES);
union table_figures FIGURE_VALUES(TABLE_FIGURES);

/* The rows, each table ending with one that has no name. */
extern const struct figure NODE_FIGURE_TABLE[], DURABILITY_FIGURE_TABLE[], GROUP_FIGURE_TABLE[];
extern const struct figure THREAD_FIGURE_TABLE[], BLOCK_FIGURE_TABLE[], TABLE_FIGURE_TABLE[];
