/* What the compiler is told about the hot path. */
#pragma once

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* A loop that every request passes is compiled as one piece, with all that it calls but what is off its path.
 */
#define HOT_LOOP __attribute__((flatten))
#define NOT_INLINED __attribute__((noinline))
#define OFF_PATH __attribute__((noinline))
