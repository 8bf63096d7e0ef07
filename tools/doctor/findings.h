/* What the doctor found, in the order in which it is reported. All zeros is an empty list. One thread at a
 * time. */
#pragma once

#include <stddef.h>

enum verdict {
    VERDICT_OK,
    VERDICT_INFO,    /* a trade-off, or something that couldn't be read */
    VERDICT_WARNING, /* it costs the node latency */
};

enum { FINDINGS_MAX = 64 };

struct finding {
    const char *topic;
    enum verdict verdict;
    char *summary;
    char *fix; /* shell commands, one a line; or NULL */
};

struct findings {
    struct finding items[FINDINGS_MAX];
    size_t count;
};

__attribute__((format(printf, 4, 5))) void findings_add(struct findings *findings, const char *topic,
                                                        enum verdict verdict, const char *format, ...);

/* Adds a command to the fix of the latest finding. */
__attribute__((format(printf, 2, 3))) void findings_add_fix(struct findings *findings, const char *format,
                                                            ...);

void findings_free(struct findings *findings);
