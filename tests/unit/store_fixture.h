/* A store, and rows with numbers for keys in one fragment of its first partition. */
#pragma once

#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "store/row_cursor.h"
#include "types/types.h"
#include "unit_test.h"

struct fixture {
    struct store store;
    struct partition *partition;
    struct fragment *fragment;
    struct random random;
};

static inline struct fixture *fixture_create(unsigned partition_count, unsigned database)
{
    struct fixture *fixture = memory_need_aligned(sizeof *fixture);
    struct key_hasher hasher;
    for (size_t i = 0; i < sizeof hasher.secret; i++)
        hasher.secret[i] = (uint8_t)random_next(&fixture->random);
    store_init(&fixture->store, partition_count, 64 * MIB, &hasher, ROW_TYPES);
    fixture->partition = fixture->store.partitions[0];
    fixture->fragment = partition_use_fragment(fixture->partition, database_table(database));
    return fixture;
}

static inline int tear_down(void **state)
{
    struct fixture *fixture = *state;
    store_destroy(&fixture->store);
    assert_int_equal(quota_used(&fixture->store.memory), 0);
    free(fixture);
    return 0;
}

static inline struct row_cursor seek(struct fixture *fixture, const uint32_t *key)
{
    struct row_cursor cursor;
    struct bytes bytes = bytes_of(key, sizeof *key);
    row_cursor_seek(&cursor, fixture->partition, fixture->fragment, key_hash(&fixture->store.hasher, bytes),
                    bytes);
    return cursor;
}

/* False if DataMemory is full. */
static inline bool apply(struct fixture *fixture, uint32_t key, struct change change)
{
    struct row_cursor cursor = seek(fixture, &key);
    change.key = bytes_of(&key, sizeof key);
    return row_cursor_apply(&cursor, &change, false);
}

static inline void erase(struct fixture *fixture, uint32_t key)
{
    assert_true(apply(fixture, key, (struct change){.type = CHANGE_DELETE}));
}
