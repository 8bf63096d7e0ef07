#include "store/watches.h"

#include <stdlib.h>
#include <uthash.h>

#include "base/memory.h"
#include "base/require.h"

struct watched_key {
    UT_hash_handle hh;
    struct watch *first;
    uint8_t key[];
};

/* A watch pays for its key's entry too. */
static size_t cost_of(size_t key_length)
{
    return sizeof(struct watch) + sizeof(struct watched_key) + 2 * key_length;
}

struct watch *watch_create(struct bytes key, struct quota *quota)
{
    if (!quota_take(quota, cost_of(key.length)))
        return NULL;
    struct watch *watch = memory_need(sizeof *watch + key.length);
    watch->quota = quota;
    watch->holders = 1;
    watch->key_length = key.length;
    bytes_copy(watch->key, key);
    return watch;
}

void watch_hold(struct watch *watch)
{
    atomic_fetch_add(&watch->holders, 1);
}

void watch_let_go(struct watch *watch)
{
    if (atomic_fetch_sub(&watch->holders, 1) > 1)
        return;
    quota_give(watch->quota, cost_of(watch->key_length));
    free(watch);
}

static struct watched_key *find(const struct watches *watches, struct bytes key)
{
    struct watched_key *entry;
    HASH_FIND(hh, watches->keys, key.data, key.length, entry);
    return entry;
}

void watches_add(struct watches *watches, struct watch *watch, bool is_present)
{
    struct bytes key = bytes_of(watch->key, watch->key_length);
    struct watched_key *entry = find(watches, key);
    if (!entry) {
        entry = memory_need(sizeof *entry + key.length);
        bytes_copy(entry->key, key);
        HASH_ADD(hh, watches->keys, key, key.length, entry);
    }
    watch_hold(watch);
    watch->was_present = is_present;
    watch->next = entry->first;
    entry->first = watch;
}

enum touching { TOUCH_NONE, TOUCH_PRESENT, TOUCH_ALL };

/* A touched watch stays touched, so it leaves the list like one that was let go of. */
static void prune(struct watches *watches, struct watched_key *entry, enum touching touching)
{
    for (struct watch **link = &entry->first, *watch; (watch = *link);) {
        watch->is_touched = touching == TOUCH_ALL || (touching == TOUCH_PRESENT && watch->was_present);
        if (watch->is_touched || atomic_load(&watch->holders) == 1) {
            *link = watch->next;
            watch_let_go(watch);
        } else {
            link = &watch->next;
        }
    }
    if (!entry->first) {
        HASH_DEL(watches->keys, entry);
        free(entry);
    }
}

static void prune_all(struct watches *watches, enum touching touching)
{
    struct watched_key *entry, *next;
    HASH_ITER (hh, watches->keys, entry, next)
        prune(watches, entry, touching);
}

OFF_PATH void watches_touch(struct watches *watches, struct bytes key)
{
    struct watched_key *entry = find(watches, key);
    if (entry)
        prune(watches, entry, TOUCH_ALL);
}

void watches_touch_present(struct watches *watches)
{
    prune_all(watches, TOUCH_PRESENT);
}

void watches_sweep(struct watches *watches)
{
    prune_all(watches, TOUCH_NONE);
}

void watches_destroy(struct watches *watches)
{
    prune_all(watches, TOUCH_ALL);
}
