/* Finds the lines that have the same 128-bit fingerprint as an earlier one, in bounded memory. Fingerprints
 * are dealt into piles, which go to a temporary file in blocks; each pile is then searched by itself. The
 * main thread only. */
#pragma once

#include <stdint.h>

struct fingerprint {
    uint64_t low, high;
};

typedef void repeat_visitor(void *context, uint64_t line, uint64_t earlier_line);

struct repeats *repeats_new(void);
/* In the order of the lines, which count from 1. */
void repeats_add(struct repeats *repeats, struct fingerprint fingerprint, uint64_t line);
/* Visits them in no order, and frees `repeats`. */
void repeats_end(struct repeats *repeats, repeat_visitor *visit, void *context);
