/* Reads a node's stats, and puts them into words, for `stats`, `top` and the like. Any thread.
 *
 * What a node does not report reads as zero or as nothing, so a tool works with older and newer nodes. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

double report_number(const json_t *object, const char *name);
bool report_is_true(const json_t *object, const char *name);

/* The same object in two readings of the stats: the node's, or that of one thread or block. With no `before`,
 * the counters began at 0. */
struct report_span {
    const json_t *before, *after;
};

/* Of a counter. Never negative. */
double report_growth(struct report_span span, const char *name);
struct report_span report_member(struct report_span span, const char *name);
/* Its `after` is NULL past the end of the list. */
struct report_span report_item(struct report_span span, const char *list, size_t index);

/* Lives to the end of the expression. Printable ASCII only, whatever the node sent. */
struct report_text {
    char text[512];
};

/* What does not fit is cut off. */
__attribute__((format(printf, 2, 3))) void report_append(struct report_text *to, const char *format, ...);

struct report_text report_printable(const char *string);
struct report_text report_string(const json_t *object, const char *name);

/* Of a thread: "0-3,8", or "any". */
struct report_text report_cpus(const json_t *thread);
/* Of a thread: "tc+ldm". */
struct report_text report_blocks(const json_t *thread);

/* The threads of the layout, and then io's and rep's; NULL past the last. */
const json_t *report_thread(const json_t *stats, size_t index);

/* How the node is, as a few labelled lines. */
struct report_line {
    const char *label;
    struct report_text value;
};

enum { REPORT_LINES_MAX = 7 };

/* Returns how many it wrote. */
size_t report_summary(const json_t *stats, struct report_line lines[REPORT_LINES_MAX]);
