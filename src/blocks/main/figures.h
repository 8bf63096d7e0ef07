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
    X(ops,               "baton_operations_total",      UNIT_NUMBER, "Operations on rows") \
    X(ldm_reads,         "baton_ldm_reads_total",       UNIT_NUMBER, "Reads that an ldm block served") \
    X(query_reads,       "baton_query_reads_total",     UNIT_NUMBER, "Reads that a query block served") \
    X(syscalls,          "baton_syscalls_total",        UNIT_NUMBER, "System calls of all threads") \
    X(reshapes,          "baton_reshapes_total",        UNIT_NUMBER, "Changes of layout or responsiveness") \
    X(requests,          "baton_requests_total",        UNIT_NUMBER, "Commands and native requests taken") \
    X(hits,              "baton_hits_total",            UNIT_NUMBER, "Reads that found their key") \
    X(misses,            "baton_misses_total",          UNIT_NUMBER, "Reads that did not") \
    X(expired,           "baton_expired_keys_total",    UNIT_NUMBER, "Keys removed at their deadline") \
    X(evicted,           "baton_evicted_keys_total",    UNIT_NUMBER, "Keys removed to make room") \
    X(commits,           "baton_commits_total",         UNIT_NUMBER, "Native transactions and EXECs that took effect") \
    X(aborts,            "baton_aborts_total",          UNIT_NUMBER, "Those that did not") \
    X(lock_waits,        "baton_lock_waits_total",      UNIT_NUMBER, "Requests that had to wait for a lock") \
    X(received_bytes,    "baton_received_bytes_total",  UNIT_NUMBER, "Bytes of requests") \
    X(sent_bytes,        "baton_sent_bytes_total",      UNIT_NUMBER, "Bytes of replies and messages") \
    X(rejected_clients,  "baton_rejected_connections_total", UNIT_NUMBER, "Clients turned away at MaxClients") \
    X(rows,              "baton_rows",                  UNIT_NUMBER, "Rows in all tables") \
    X(memory_used,       "baton_memory_used_bytes",     UNIT_NUMBER, "Memory of rows and indexes") \
    X(memory_limit,      "baton_memory_limit_bytes",    UNIT_NUMBER, "DataMemory") \
    X(evicts,            "baton_evicts",                UNIT_FLAG,   "Whether EvictionPolicy lets keys go") \
    X(memory_resident,   "baton_memory_resident_bytes", UNIT_NUMBER, "The whole process's resident memory") \
    X(input_memory,      "baton_input_memory_bytes",    UNIT_NUMBER, "Memory of requests and all they hold") \
    X(output_memory,     "baton_output_memory_bytes",   UNIT_NUMBER, "Memory of unsent replies") \
    X(connections,       "baton_connections",           UNIT_NUMBER, "Open client sockets") \
    X(max_clients,       "baton_connections_limit",     UNIT_NUMBER, "The most client sockets allowed") \
    X(blocked_clients,   "baton_blocked_clients",       UNIT_NUMBER, "Clients that wait in a blocking command") \
    X(open_transactions, "baton_open_transactions",     UNIT_NUMBER, "Transactions that have not ended") \
    X(open_scans,        "baton_open_scans",            UNIT_NUMBER, "Scans that have not ended") \
    X(partitions,        "baton_partitions",            UNIT_NUMBER, "PartitionsPerNode") \
    X(responsiveness,    "baton_responsiveness",        UNIT_NUMBER, "SchedulerResponsiveness in force")

#define DURABILITY_FIGURES(X) \
    X(epoch,               "baton_epoch",                     UNIT_NUMBER,    "The open epoch") \
    X(durable_epoch,       "baton_durable_epoch",             UNIT_NUMBER,    "The last epoch on disk") \
    X(redo_used,           "baton_redo_used_bytes",           UNIT_NUMBER,    "Redo that a restart needs") \
    X(redo_size,           "baton_redo_size_bytes",           UNIT_NUMBER,    "RedoLogSize, or less on a small disk") \
    X(disk_full,           "baton_disk_full",                 UNIT_FLAG,      "Whether a full disk refuses writes") \
    X(files_lost,          "baton_files_lost",                UNIT_FLAG,      "Whether writes are refused for lost files") \
    X(checkpoints,         "baton_checkpoints_total",         UNIT_NUMBER,    "Checkpoints that ended") \
    X(checkpoint_running,  "baton_checkpoint_running",        UNIT_FLAG,      "Whether a checkpoint runs") \
    X(checkpoint_progress, "baton_checkpoint_progress_ratio", UNIT_PER_MILLE, "How far the checkpoint is") \
    X(background_share,    "baton_background_share_ratio",    UNIT_PER_MILLE, "Background share of a busy thread") \
    X(recovery_progress,   "baton_recovery_progress_ratio",   UNIT_PER_MILLE, "How far recovery is")

/* Only a node with an Arbiter has these, and only a sharded one the last four. */
#define GROUP_FIGURES(X) \
    X(primary,    "baton_group_primary",         UNIT_FLAG,   "Whether this node serves as the primary") \
    X(term,       "baton_group_term",            UNIT_NUMBER, "The group's term, which each new primary raises") \
    X(members,    "baton_group_members",         UNIT_NUMBER, "Nodes that the group knows") \
    X(in_sync,    "baton_group_in_sync",         UNIT_NUMBER, "Those that have every acknowledged write") \
    X(lag_epochs, "baton_group_lag_epochs",      UNIT_NUMBER, "Epochs that a backup lacks") \
    X(lag_ns,     "baton_group_lag_seconds",     UNIT_NS,     "How far a backup is behind") \
    X(takeovers,  "baton_group_takeovers_total", UNIT_NUMBER, "Times that this node became the primary") \
    X(arbiter_up, "baton_group_arbiter_up",      UNIT_FLAG,   "Whether etcd answers, and has the record") \
    X(slots,        "baton_shard_slots",              UNIT_NUMBER, "Slots that the group has") \
    X(hidden_keys,  "baton_shard_hidden_keys",        UNIT_NUMBER, "Keys that are arriving, or are left over from a move") \
    X(moves_done,   "baton_shard_moves_done_total",   UNIT_NUMBER, "Moves that took slots from this node") \
    X(moves_undone, "baton_shard_moves_undone_total", UNIT_NUMBER, "Moves from this node that were called off")

#define THREAD_FIGURES(X) \
    X(cpu_ns,           "baton_thread_cpu_seconds_total",       UNIT_NS,     "CPU time") \
    X(busy_ns,          "baton_thread_busy_seconds_total",      UNIT_NS,     "CPU time without spinning") \
    X(spin_ns,          "baton_thread_spin_seconds_total",      UNIT_NS,     "Time spent spinning for work") \
    X(sleep_ns,         "baton_thread_sleep_seconds_total",     UNIT_NS,     "Time spent asleep") \
    X(run_delay_ns,     "baton_thread_run_delay_seconds_total", UNIT_NS,     "Time spent waiting for a CPU") \
    X(signals,          "baton_thread_signals_total",           UNIT_NUMBER, "Signals run") \
    X(flushes,          "baton_thread_flushes_total",           UNIT_NUMBER, "Batches published to other blocks") \
    X(sends,            "baton_thread_sends_total",             UNIT_NUMBER, "Writes to sockets") \
    X(wakeups,          "baton_thread_wakeups_total",           UNIT_NUMBER, "Times it slept and was woken") \
    X(syscalls,         "baton_thread_syscalls_total",          UNIT_NUMBER, "System calls") \
    X(context_switches, "baton_thread_context_switches_total",  UNIT_NUMBER, "Times it left its CPU") \
    X(page_faults,      "baton_thread_page_faults_total",       UNIT_NUMBER, "Minor and major page faults") \
    X(instructions,     "baton_thread_instructions_total",      UNIT_NUMBER, "Instructions, by the CPU's counter") \
    X(cycles,           "baton_thread_cycles_total",            UNIT_NUMBER, "Cycles, by the CPU's counter") \
    X(cache_misses,     "baton_thread_cache_misses_total",      UNIT_NUMBER, "Cache misses, by the CPU's counter")

#define BLOCK_FIGURES(X) \
    X(signals,     "baton_block_signals_total",      UNIT_NUMBER, "Signals run") \
    X(batches,     "baton_block_batches_total",      UNIT_NUMBER, "Turns in which it had work") \
    X(busy_ns,     "baton_block_busy_seconds_total", UNIT_NS,     "Time spent on work, sampled") \
    X(queue_depth, "baton_block_queue_depth",        UNIT_NUMBER, "Signals that waited at its last turn")

#define TABLE_FIGURES(X) \
    X(rows,  "baton_table_rows",  UNIT_NUMBER, "Rows of a table") \
    X(bytes, "baton_table_bytes", UNIT_NUMBER, "Memory of its rows and indexes")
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
