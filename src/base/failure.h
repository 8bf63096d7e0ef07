/* Why a call failed, in words for the user: what, where, and what to do. The caller owns it. */
#pragma once

#include <stdbool.h>

struct failure {
    char message[1024];
};

/* Always false, so that a function can end with `return failure_set(...)`. */
__attribute__((format(printf, 2, 3))) bool failure_set(struct failure *failure, const char *format, ...);
