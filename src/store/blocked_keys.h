/* The keys of a partition on which clients are blocked, each with its clients in the order of their coming.
 * They are kept here, as watches are, so a reshape carries them along. Only the partition's owner. */
#pragma once

#include <sys/queue.h>

#include "store/key_table.h"

struct task;

/* One client's place in one key's queue. */
struct blocked_place {
    struct blocked_key *key;
    TAILQ_ENTRY(blocked_place) in_key;
    struct task *task;
    bool fails_with_key;   /* it must hear that the key has gone */
    bool is_new;           /* it came while the key was held up, and its command has yet to run */
    uint64_t seen_changes; /* of its key's, when its command last ran */
};

struct blocked_key {
    struct key_entry entry;
    struct key_table *table;
    TAILQ_HEAD(blocked_places, blocked_place) places;
    size_t failing_count, new_count; /* of the places */
    uint64_t changes;
    bool is_held_up; /* some clients have yet to see a change, since one before them is on its way to run */
    bool is_ready;   /* it then lasts, even without places */
    struct blocked_key *next_ready;
    uint8_t key[];
};

/* The keys whose queues must be gone through before the next command. All zeros is none. */
struct ready_keys {
    struct blocked_key *first, *last;
};

static inline struct blocked_key *blocked_keys_find(const struct key_table *table,
                                                    const struct key_name *name)
{
    return (struct blocked_key *)key_table_find(table, name);
}

/* The place's task and `fails_with_key` must be set. False if that task is in the key's queue already. */
bool blocked_keys_join(struct key_table *table, const struct key_name *name, struct blocked_place *place);
void blocked_keys_set_new(struct blocked_place *place, bool is_new);
/* NULL if there is none. */
struct blocked_place *blocked_keys_first_new(const struct blocked_key *key);
/* Its key becomes ready if it was held up, or is to be freed. */
void blocked_keys_leave(struct blocked_place *place, struct ready_keys *ready);

void ready_keys_add(struct ready_keys *ready, struct blocked_key *key);
/* Removes the first, and frees it if its queue is empty. */
void ready_keys_drop_first(struct ready_keys *ready);
