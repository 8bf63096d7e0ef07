/* The layouts that have a name, and those that follow from a number of CPUs or threads. Any thread. */
#pragma once

struct named_layout {
    const char *name;
    const char *threads; /* for people */
    const char *thread_config;
    unsigned max_batch_size;
};

enum { NAMED_LAYOUT_COUNT = 7 };
extern const struct named_layout NAMED_LAYOUTS[NAMED_LAYOUT_COUNT];

struct generated_layout {
    char thread_config[128];
};

/* In any letter case, with blanks around it; NULL if `text` is not a name. */
const struct named_layout *named_layouts_find(const char *text);

/* A name or a ThreadConfig string, with no more threads than CPUs. */
struct generated_layout named_layouts_for_cpus(unsigned cpus, unsigned ldms_max);

/* What NDB makes of MaxNoOfExecutionThreads. */
struct generated_layout named_layouts_for_execution_threads(unsigned threads);
