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

enum { KEY_HASH_PARTITION_BITS = 24 };
#define KEY_HASH_PARTITION_MASK ((UINT64_C(1) << KEY_HASH_PARTITION_BITS) - 1)

struct key_hasher {
    uint8_t secret[XXH3_SECRET_DEFAULT_SIZE];
};

static inline uint64_t key_hash(const struct key_hasher *hasher, struct bytes key)
{
    return XXH3_64bits_withSecret(key.data, key.length, hasher->secret, sizeof hasher->secret);
}

/* The same, but only the first `prefix_length` bytes pick the partition. 0 stands for the whole key. */
static inline uint64_t key_hash_partitioned(const struct key_hasher *hasher, struct bytes key,
                                            size_t prefix_length)
{
    uint64_t hash = key_hash(hasher, key);
    if (prefix_length == 0)
        return hash;
    uint64_t prefix_hash = key_hash(hasher, bytes_of(key.data, prefix_length));
    return (hash & ~KEY_HASH_PARTITION_MASK) | (prefix_hash & KEY_HASH_PARTITION_MASK);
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
