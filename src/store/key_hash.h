/* A key is hashed once, with a secret that clients can't know, and the hash's bits have three uses:
 *
 *   63 ............. 32   31 .. 24   23 ....... 0
 *   position in an index     tag      partition
 *
 * Any thread. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/bytes.h"
#include "base/hints.h"

enum { KEY_HASH_PARTITION_BITS = 24 };
#define KEY_HASH_PARTITION_MASK ((UINT64_C(1) << KEY_HASH_PARTITION_BITS) - 1)

struct key_hasher {
    uint8_t secret[XXH3_SECRET_DEFAULT_SIZE];
};

static inline uint64_t key_hash(const struct key_hasher *hasher, struct bytes key)
{
    return XXH3_64bits_withSecret(key.data, key.length, hasher->secret, sizeof hasher->secret);
}

OFF_PATH __attribute__((unused)) static uint64_t key_hash_in_partition_of(const struct key_hasher *hasher,
                                                                          uint64_t hash, struct bytes part)
{
    return (hash & ~KEY_HASH_PARTITION_MASK) | (key_hash(hasher, part) & KEY_HASH_PARTITION_MASK);
}

/* For a key of a table, whose first `prefix_length` bytes pick the partition. */
static inline uint64_t key_hash_apply_prefix(const struct key_hasher *hasher, uint64_t hash, struct bytes key,
                                             size_t prefix_length)
{
    return prefix_length == 0 || prefix_length == key.length
               ? hash
               : key_hash_in_partition_of(hasher, hash, bytes_of(key.data, prefix_length));
}

/* False only if it has no `{`. For the usual short key, this is half the work of a call to memchr(). */
static inline bool key_may_have_tag(struct bytes key)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t first, last;
    if (key.length < sizeof first || key.length > 2 * sizeof first)
        return key.length && memchr(key.data, '{', key.length);
    memcpy(&first, key.data, sizeof first);
    memcpy(&last, key.data + key.length - sizeof last, sizeof last);
    first ^= ones * '{';
    last ^= ones * '{';
    return (((first - ones) & ~first) | ((last - ones) & ~last)) & ones << 7;
}

/* For a key of a database. As in Redis Cluster, if it has text between its first `{` and the next `}`, that
 * tag alone picks the partition. */
static inline uint64_t key_hash_apply_tag(const struct key_hasher *hasher, uint64_t hash, struct bytes key)
{
    const uint8_t *open = unlikely(key_may_have_tag(key)) ? memchr(key.data, '{', key.length) : NULL;
    if (likely(!open))
        return hash;
    const uint8_t *tag = open + 1, *close = memchr(tag, '}', key.length - (size_t)(tag - key.data));
    return close && close > tag ? key_hash_in_partition_of(hasher, hash, bytes_of(tag, (size_t)(close - tag)))
                                : hash;
}

static inline uint64_t key_hash_partitioned(const struct key_hasher *hasher, struct bytes key,
                                            size_t prefix_length)
{
    return key_hash_apply_prefix(hasher, key_hash(hasher, key), key, prefix_length);
}

static inline uint64_t key_hash_tagged(const struct key_hasher *hasher, struct bytes key)
{
    return key_hash_apply_tag(hasher, key_hash(hasher, key), key);
}

static inline unsigned key_hash_partition(uint64_t hash, unsigned partition_count)
{
    return (unsigned)((hash & KEY_HASH_PARTITION_MASK) * partition_count >> KEY_HASH_PARTITION_BITS);
}

static inline uint32_t key_hash_position(uint64_t hash)
{
    return (uint32_t)(hash >> 32);
}

/* Never 0, which marks a free slot. */
static inline uint8_t key_hash_tag(uint64_t hash)
{
    uint8_t tag = (uint8_t)(hash >> KEY_HASH_PARTITION_BITS);
    return tag + (tag == 0);
}
