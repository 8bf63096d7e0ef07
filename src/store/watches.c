#include "store/watches.h"

#include <stdlib.h>

#include "base/hints.h"
#include "base/memory.h"

struct watched_key {
    struct key_entry entry;
    LIST_HEAD(, watch) watches;
    uint8_t key[];
};

/* A watch pays for its key's entry too. */
static size_t cost_of(size_t key_length)
{
    return sizeof(struct watch) + sizeof(struct watched_key) + 2 * key_length;
}

struct watch *watch_create(const struct key_name *name, struct quota *quota)
{
    if (!quota_take(quota, cost_of(name->key.length)))
        return NULL;
    struct watch *watch = memory_need(sizeof *watch + name->key.length);
    watch->name = key_name_copy(name, watch->key);
    watch->quota = quota;
    watch->holders = 1;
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
    quota_give(watch->quota, cost_of(watch->name.key.length));
    free(watch);
}

void watches_add(struct key_table *watches, struct watch *watch, bool is_present)
{
    watch->was_present = is_present;
    if (watch->has_ended)
        return;
    struct watched_key *watched = (struct watched_key *)key_table_find(watches, &watch->name);
    if (!watched) {
        watched = memory_need(sizeof *watched + watch->name.key.length);
        watched->entry.name = key_name_copy(&watch->name, watched->key);
        key_table_add(watches, &watched->entry);
    }
    watch_hold(watch);
    watch->watched = watched;
    LIST_INSERT_HEAD(&watched->watches, watch, link);
}

static void unlink_watch(struct watch *watch)
{
    LIST_REMOVE(watch, link);
    watch->watched = NULL;
    watch_let_go(watch);
}

static void forget_if_unwatched(struct key_table *watches, struct watched_key *watched)
{
    if (!LIST_EMPTY(&watched->watches))
        return;
    key_table_remove(watches, &watched->entry);
    free(watched);
}

void watches_end(struct key_table *watches, struct watch *watch)
{
    struct watched_key *watched = watch->watched;
    watch->has_ended = true;
    if (!watched)
        return;
    unlink_watch(watch);
    forget_if_unwatched(watches, watched);
}

/* A touched watch stays touched, so it leaves the table. */
static void touch(struct key_table *watches, struct watched_key *watched, bool only_present)
{
    for (struct watch *watch = LIST_FIRST(&watched->watches), *next; watch; watch = next) {
        next = LIST_NEXT(watch, link);
        watch->is_touched = watch->was_present || !only_present;
        if (watch->is_touched)
            unlink_watch(watch);
    }
    forget_if_unwatched(watches, watched);
}

OFF_PATH void watches_touch(struct key_table *watches, const struct key_name *name)
{
    struct watched_key *watched = (struct watched_key *)key_table_find(watches, name);
    if (watched)
        touch(watches, watched, false);
}

struct emptying {
    struct key_table *watches;
    uint32_t table;
};

static void touch_if_emptied(void *context, struct key_entry *entry)
{
    const struct emptying *emptying = context;
    if (entry->name.table == emptying->table)
        touch(emptying->watches, (struct watched_key *)entry, true);
}

void watches_touch_present(struct key_table *watches, uint32_t table)
{
    key_table_visit(watches, touch_if_emptied, &(struct emptying){watches, table});
}

static void touch_all(void *watches, struct key_entry *entry)
{
    touch(watches, (struct watched_key *)entry, false);
}

void watches_destroy(struct key_table *watches)
{
    key_table_visit(watches, touch_all, watches);
    key_table_destroy(watches);
}
