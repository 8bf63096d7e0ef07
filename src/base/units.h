/* Numbers and sizes as people write them. Any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct units_text {
    char text[32];
};

/* A whole number, decimal or 0x, then perhaps K, M, G or T: powers of 1024, in any case, with or without "B"
 * or "iB". False for anything else, and for what 64 bits can't hold. */
bool units_parse(const char *text, uint64_t *value);

/* "256M": the largest unit that loses nothing, so that units_parse() reads it back. */
struct units_text units_format(uint64_t value);

/* "1.5 GiB": rounded, for people. */
struct units_text units_describe_bytes(uint64_t bytes);
