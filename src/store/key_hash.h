/* A key is hashed once, with a secret that clients can't know, and the hash's bits have three uses:
 *
 *   63 ............. 32   31 .. 24   23 ....... 0
 *   position in an index     tag      partition
 *
 * That tag is the byte by which a bucket tells its rows apart (hash_index.h). It has nothing to do with the
 * {tag} in a key's text, which picks the partition. Any thread. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/slots.h"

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

/* For a key of a database. If it has a tag, that alone picks the partition, as it does the slot. */
static inline uint64_t key_hash_apply_tag(const struct key_hasher *hasher, uint64_t hash, struct bytes key)
{
    struct bytes tag;
    return unlikely(key_find_tag(key, &tag)) ? key_hash_in_partition_of(hasher, hash, tag) : hash;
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
