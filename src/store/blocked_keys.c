#include "store/blocked_keys.h"

#include <stdlib.h>

#include "base/memory.h"

bool blocked_keys_join(struct key_table *table, const struct key_name *name, struct blocked_place *place)
{
    struct blocked_key *key = blocked_keys_find(table, name);
    if (!key) {
        key = memory_need(sizeof *key + name->key.length);
        key->entry.name = key_name_copy(name, key->key);
        key->table = table;
        TAILQ_INIT(&key->places);
        key_table_add(table, &key->entry);
    }
    const struct blocked_place *last = TAILQ_LAST(&key->places, blocked_places);
    if (last && last->task == place->task)
        return false;
    place->key = key;
    place->seen_changes = key->changes;
    key->failing_count += place->fails_with_key;
    TAILQ_INSERT_TAIL(&key->places, place, in_key);
    return true;
}

void blocked_keys_set_new(struct blocked_place *place, bool is_new)
{
    place->key->new_count -= place->is_new;
    place->key->new_count += place->is_new = is_new;
}

/* They stand near the end. */
struct blocked_place *blocked_keys_first_new(const struct blocked_key *key)
{
    struct blocked_place *place = NULL;
    for (size_t count = 0; count < key->new_count; count += place->is_new)
        place = place ? TAILQ_PREV(place, blocked_places, in_key) : TAILQ_LAST(&key->places, blocked_places);
    return place;
}

void blocked_keys_leave(struct blocked_place *place, struct ready_keys *ready)
{
    blocked_keys_set_new(place, false);
    TAILQ_REMOVE(&place->key->places, place, in_key);
    place->key->failing_count -= place->fails_with_key;
    if (place->key->is_held_up || TAILQ_EMPTY(&place->key->places))
        ready_keys_add(ready, place->key);
}

void ready_keys_add(struct ready_keys *ready, struct blocked_key *key)
{
    if (key->is_ready)
        return;
    key->is_ready = true;
    key->next_ready = NULL;
    *(ready->first ? &ready->last->next_ready : &ready->first) = key;
    ready->last = key;
}

void ready_keys_drop_first(struct ready_keys *ready)
{
    struct blocked_key *key = ready->first;
    ready->first = key->next_ready;
    key->is_ready = false;
    if (!TAILQ_EMPTY(&key->places))
        return;
    key_table_remove(key->table, &key->entry);
    free(key);
}
