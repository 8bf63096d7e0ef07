/* The layouts that have a name, and those that follow from a number of threads. Any thread. */
#pragma once

struct named_layout {
    const char *name;
    const char *threads;       /* for people */
    const char *thread_config; /* NULL for the automatic layout */
    unsigned max_batch_size;
};

enum { NAMED_LAYOUT_COUNT = 8 };
extern const struct named_layout NAMED_LAYOUTS[NAMED_LAYOUT_COUNT];

/* In any letter case, with blanks around it; NULL if `text` is not a name. */
const struct named_layout *named_layouts_find(const char *text);

/* What NDB makes of MaxNoOfExecutionThreads. The caller frees the string. */
char *named_layouts_for_execution_threads(unsigned threads);
