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

enum { SCENARIO_DATABASES_MAX = 3 };

struct scenario {
    enum durability durability;
    unsigned deadlock_timeout_ms, inactive_timeout_ms, epoch_interval_ms;
    size_t data_memory, client_buffer_memory, client_output_limit, redo_log_size;

    unsigned starts, clients, resp_clients, actions; /* the last is for each start */
    unsigned role_weights[ROLE_COUNT];
    unsigned hot_keys, cold_keys, padding_max, many_keys_odds;
    unsigned ldms_min, databases;
    uint64_t pause_ns_max, lock_stall_ns_max;
    bool has_onlooker, has_dropper;
    bool has_tables, has_deadlines, has_flushes, has_tags, has_transactions_on_kv;

    unsigned allocation_failure_odds, preemption_odds, lock_stall_odds, vanishing_odds, split_odds;
    size_t socket_bytes;
    unsigned disk_error_odds;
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
