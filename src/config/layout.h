/* Which threads a node has, which blocks each one runs, and on which CPUs: a ThreadConfig, worked out for one
 * machine. Any thread. */
#pragma once

#include "config/notices.h"
#include "config/settings.h"
#include "machine/machine.h"

enum block_type {
    BLOCK_RECV,
    BLOCK_TC,
    BLOCK_LDM,
    BLOCK_QUERY,
    BLOCK_SEND,
    BLOCK_MAIN,
    BLOCK_LOG, /* in a plan only if it has a thread of its own; else it runs beside the first ldm */
    BLOCK_IO,
    BLOCK_REP, /* like io, it has a thread of its own; only with an Arbiter */
    BLOCK_TYPE_COUNT,
};

enum { LAYOUT_THREADS_OF_A_TYPE_MAX = 1024, SPINTIME_US_MAX = 9000, SPIN_ADAPTIVE = -1 };

struct thread_plan {
    char name[16];
    enum block_type type; /* its ThreadConfig type; the watchdog's is BLOCK_IO, with no blocks */
    unsigned blocks;      /* 1 << block_type for each */
    cpu_set_t cpus;       /* empty unless it is pinned */
    int numa_node;        /* of all those CPUs, or NUMA_NODE_NONE */
    bool is_pinned;
    bool is_realtime;
    bool nosend;
    bool has_nice;
    bool shares_cpu; /* it may have to share its CPU with another of the layout's threads */
    int nice;
    int spin_us; /* a fixed time, or SPIN_ADAPTIVE */
    unsigned adaptive_spin_us_max;
    const char *never_spins; /* why it may not, whatever `spin_us` says; NULL if it may */
};

struct layout {
    struct thread_plan *threads; /* by type, in the order of enum block_type */
    size_t thread_count;
    struct thread_plan io, rep, watchdog;
    char *name;          /* of a named layout, or else the string */
    bool is_unasked;     /* it follows from other settings, so planning its `name` may give other threads */
    char *thread_config; /* a string that gives exactly these threads */
    unsigned max_batch_size; /* 1 for unbatched, else 0 */
    struct notices notices;
};

const char *block_type_name(enum block_type type);

static inline bool thread_plan_runs(const struct thread_plan *thread, enum block_type type)
{
    return (thread->blocks >> type) & 1U;
}

/* Whether two threads have the same CPUs and priority. */
bool thread_plan_is_placed_like(const struct thread_plan *a, const struct thread_plan *b);

/* NULL or blank text takes the layout from the settings. After a failure there is nothing to free. */
bool layout_plan(struct layout *layout, const char *name_or_string, const struct settings *settings,
                 const struct machine *machine, struct failure *failure);
/* The same for a reshape. io, rep and the watchdog outlive that, so they stay as they are in `first`, the
 * layout that the node started with. */
bool layout_replan(struct layout *layout, const char *name_or_string, const struct layout *first,
                   const struct settings *settings, const struct machine *machine, struct failure *failure);
void layout_free(struct layout *layout);

/* Counts blocks, wherever they run. Without send threads, there is a send block for each recv thread, as far
 * as there are threads that may send. */
unsigned layout_count(const struct layout *layout, enum block_type type);

/* For someone who sets the responsiveness: says if the batches don't follow it. */
void layout_note_fixed_batches(const struct layout *layout, const struct settings *settings,
                               struct notices *notices);

/* For showing: the settings, with ThreadConfig and MaxBatchSize as this layout makes them. It borrows from
 * both arguments, and is not freed. */
struct settings layout_settings_in_force(const struct layout *layout, const struct settings *settings);
