/* NDB's ThreadConfig grammar, which knows nothing of the machine. Any thread.
 *
 *     string    = entry {"," entry}
 *     entry     = type ["=" "{" [attribute {"," attribute}] "}"]
 *     attribute = name "=" (number | CPU list)
 */
#pragma once

#include "config/layout.h"

/* The types of threads. Those up to BLOCK_REP have the numbers of their blocks. */
enum { THREAD_WATCHDOG = BLOCK_REP + 1, THREAD_IDXBLD, THREAD_RECOVER, THREAD_TYPE_COUNT };

enum thread_attribute {
    ATTRIBUTE_COUNT,
    ATTRIBUTE_CPUBIND,
    ATTRIBUTE_CPUSET,
    ATTRIBUTE_CPUBIND_EXCLUSIVE,
    ATTRIBUTE_CPUSET_EXCLUSIVE,
    ATTRIBUTE_REALTIME,
    ATTRIBUTE_THREAD_PRIO,
    ATTRIBUTE_SPINTIME,
    ATTRIBUTE_NOSEND,
    ATTRIBUTES,
};

enum { THREAD_PRIO_MAX = 10 };

struct thread_entry {
    unsigned type;
    bool has[ATTRIBUTES];
    uint32_t numbers[ATTRIBUTES];
    cpu_set_t cpus;
};

struct thread_config {
    struct thread_entry *entries; /* with one for each type that has threads when it is omitted */
    size_t entry_count;
    unsigned thread_counts[THREAD_TYPE_COUNT];
};

/* After a failure there is nothing to free. */
bool thread_config_parse(struct thread_config *config, const char *text, struct failure *failure);
void thread_config_free(struct thread_config *config);

const char *thread_config_type_name(unsigned type);
unsigned thread_config_count_if_omitted(unsigned type);
int thread_config_nice(unsigned thread_prio);

/* Whether each thread gets one CPU of the entry's list, and not all of them. */
static inline bool thread_entry_binds(const struct thread_entry *entry)
{
    return entry->has[ATTRIBUTE_CPUBIND] || entry->has[ATTRIBUTE_CPUBIND_EXCLUSIVE];
}
