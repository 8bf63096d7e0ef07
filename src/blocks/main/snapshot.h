/* A node's figures at one moment, read from the counters of threads that go on running. The main block's
 * thread. */
#pragma once

#include "blocks/main/figures.h"
#include "machine/thread_usage.h"
#include "signals/pipeline.h"

struct block_snapshot {
    enum block_type type;
    union block_figures figures;
};

struct thread_snapshot {
    const struct thread_plan *plan;
    pid_t tid;
    int hardware_counters[HARDWARE_EVENT_COUNT]; /* open while `tid` is not 0 */
    union thread_figures figures;
    struct block_snapshot blocks[BLOCK_TYPE_COUNT];
    size_t block_count;
};

struct table_snapshot {
    const char *name;
    union table_figures figures;
};

/* All zeros before the first take. It is kept from one take to the next, since it holds the hardware
 * counters, and the earlier figures, which later ones must not fall below. */
struct snapshot {
    const struct layout *layout;
    const struct machine *machine;
    bool is_ready;
    const char *durability_mode;
    struct tally tally; /* of all blocks */
    union node_figures node;
    union durability_figures durability;
    bool is_in_group;
    union group_figures group;
    struct thread_snapshot *threads; /* the layout's, and then io and rep if it has them */
    size_t thread_count;
    struct table_snapshot tables[1 + BATON_TABLES_MAX]; /* `kv` stands for all databases */
    size_t table_count;
};

/* What it points to lasts until the next reshape or change of a table. */
void snapshot_take(struct snapshot *snapshot, const struct pipeline *pipeline, uint64_t now_ns);
void snapshot_destroy(struct snapshot *snapshot);
