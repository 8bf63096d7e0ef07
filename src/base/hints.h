/* What the compiler is told about the hot path. */
#pragma once

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* For a loop that every request passes: all that it calls is inlined into it, except for what has one of the
 * next two marks. */
#define HOT_LOOP __attribute__((flatten))
/* For a function that is called often, but would make a hot loop too large. */
#define NOT_INLINED __attribute__((noinline))
/* For one that a usual request never calls. */
#define OFF_PATH __attribute__((noinline))
