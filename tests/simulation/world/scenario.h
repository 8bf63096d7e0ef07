/* What one seed is about. Each draws its own settings, clients and faults, and leaves many of them out, since
 * a run that has everything at once gets deep into nothing. Odds are "one in", and 0 for never. */
#pragma once

#include "config/config.h"

enum role {
    ROLE_SINGLE,      /* native operations that take one trip */
    ROLE_TRANSACTION, /* native transactions */
    ROLE_SCAN,
    ROLE_COMMAND,  /* RESP commands */
    ROLE_MULTI,    /* MULTI and WATCH */
    ROLE_PIPELINE, /* a run of both, sent at once */
    ROLE_BULK,     /* a deep pipeline of writes over all keys */
    ROLE_SCHEMA,
    ROLE_RESHAPE,
    ROLE_CHECKPOINT,
    ROLE_COUNT
};

enum cell_kind { CELL_ABSENT, CELL_PLAIN, CELL_HASH, CELL_LIST, CELL_SET, CELL_SORTED_SET, CELL_STREAM };

enum { MEMBERS_MAX = 300 };
enum { SCENARIO_DATABASES_MAX = 3, SCENARIO_KINDS = 2, SCENARIO_SWAPPED_COLD_KEYS_MAX = 4 };

/* The most values of any length that one command, EXEC or transaction writes, but for elements. */
enum { REQUEST_VALUES_MAX = 30 };

struct scenario {
    enum durability durability;
    unsigned deadlock_timeout_ms, inactive_timeout_ms, epoch_interval_ms;
    size_t data_memory, client_buffer_memory, client_output_limit, redo_log_size;

    unsigned starts, clients, resp_clients, actions; /* the last is for each start */
    unsigned role_weights[ROLE_COUNT];
    unsigned hot_keys, cold_keys, padding_max, many_keys_odds;
    unsigned ldms_min, databases;
    uint64_t pause_ns_max, lock_stall_ns_max;
    bool has_onlooker, has_dropper, has_registry;
    bool has_tables, has_deadlines, has_flushes, has_tags, has_transactions_on_kv;

    /* Each database has `collection_keys` for each of these kinds, which may be the same. 0 for none. */
    enum cell_kind kinds[SCENARIO_KINDS];
    unsigned collection_keys, members, member_padding_max;
    unsigned run_max; /* the most elements in one command */
    unsigned waiters, listeners;
    bool has_copies, has_swaps, has_scripts, has_events;

    unsigned allocation_failure_odds, preemption_odds, lock_stall_odds, vanishing_odds, split_odds;
    size_t socket_bytes;
    unsigned disk_error_odds, compaction_odds;
    bool fills_disk;
};

extern struct scenario scenario;

void scenario_draw(void);
/* For one start of the node. Layout, partitions and batch sizes differ from start to start. */
void scenario_configure(struct config *config);
/* A layout for a node with that many partitions. */
const char *scenario_layout(unsigned partition_count);
/* Whether the node may have reason to refuse a request or to close a connection. */
bool scenario_is_short_of_memory(void);
/* Whether one command, EXEC or transaction may have more to log than it is allowed. */
bool scenario_may_log_too_much(void);
/* Whether a write may be refused for either reason, or for a full disk. */
bool scenario_may_lack_room(void);
/* Whether a RESP command may meet a native transaction's lock. */
bool scenario_has_locks_on_kv(void);
