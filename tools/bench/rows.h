/* The keys and values of a load's rows. A value follows from its row's number and a version, so any read can
 * be checked to its last byte with nothing stored for each row. Read-only after rows_init(): any thread.
 *
 *     key     "bench" | the run's tag, 3 characters | the row's number, 8 hex digits
 *     value   version, 1 byte | hash of row and version, 7 bytes | a stretch of `filler` that the hash picks
 */
#pragma once

#include "base/bytes.h"
#include "base/random.h"
#include "bench/load_options.h"

enum {
    ROW_PREFIX_BYTES = 8,
    ROW_KEY_BYTES = 16,
    ROW_STAMP_BYTES = 8,
    ROW_FILLER_STARTS = 1024,
    ROW_VERSION_INSERTED = 0,
    ROW_VERSION_UPDATED = 1,
    ROW_VERSIONS = 256,
    ROW_VERSION_ANY = ROW_VERSIONS /* for a reader that can't know which write came last */
};

struct rows {
    char prefix[ROW_PREFIX_BYTES + 1];
    size_t value_bytes;
    uint8_t *filler;
};

/* The tag is the options' table number if the name is fixed; else it is random, and starts with a letter. */
void rows_init(struct rows *rows, const struct load_options *options);
void rows_free(struct rows *rows);

static inline void rows_write_key(const struct rows *rows, uint32_t row, uint8_t key[ROW_KEY_BYTES])
{
    /* One digit to a byte, all eight at once. */
    const uint64_t ones = 0x0101010101010101U;
    uint64_t digits = row;
    digits = (digits | digits << 16) & 0x0000FFFF0000FFFFU;
    digits = (digits | digits << 8) & 0x00FF00FF00FF00FFU;
    digits = (digits | digits << 4) & 0x0F * ones;
    uint64_t letters = (digits + 6 * ones) >> 4 & ones;
    digits = __builtin_bswap64(digits + '0' * ones + letters * ('a' - '9' - 1));

    memcpy(key, rows->prefix, ROW_PREFIX_BYTES);
    memcpy(key + ROW_PREFIX_BYTES, &digits, sizeof digits);
}

static inline uint64_t rows_stamp(uint64_t row, unsigned version)
{
    struct random hash = {row * ROW_VERSIONS + version};
    return random_next(&hash) << 8 | version;
}

static inline const uint8_t *rows_filler(const struct rows *rows, uint64_t stamp)
{
    return rows->filler + (stamp >> 8) % ROW_FILLER_STARTS;
}

static inline void rows_write_value(const struct rows *rows, uint64_t row, unsigned version, uint8_t *value)
{
    uint64_t stamp = rows_stamp(row, version);
    if (rows->value_bytes < ROW_STAMP_BYTES) {
        memcpy(value, &stamp, rows->value_bytes);
        return;
    }
    memcpy(value, &stamp, ROW_STAMP_BYTES);
    memcpy(value + ROW_STAMP_BYTES, rows_filler(rows, stamp), rows->value_bytes - ROW_STAMP_BYTES);
}

static inline bool rows_value_is_right(const struct rows *rows, uint64_t row, unsigned version,
                                       struct bytes value)
{
    if (value.length != rows->value_bytes)
        return false;
    uint64_t stamp = rows_stamp(row, version == ROW_VERSION_ANY ? value.data[0] : version);
    if (value.length < ROW_STAMP_BYTES)
        return memcmp(value.data, &stamp, value.length) == 0;
    return memcmp(value.data, &stamp, ROW_STAMP_BYTES) == 0 &&
           memcmp(value.data + ROW_STAMP_BYTES, rows_filler(rows, stamp), value.length - ROW_STAMP_BYTES) ==
               0;
}
