/* One group's part in a sharded cluster, as one of its nodes plays it: which slots it serves, and what it
 * proposes for the slot map. Like group.h it is a state machine with no I/O, and goes only by the records
 * that each answer brings. docs/internals/shards.md has the rules, by whose numbers the comments go, and
 * tests/model/slot_move.pml checks them. One thread at a time.
 *
 * A move is one revision of the map. The next revision ends it: that is the *flip*, which gives the slots to
 * the target, or else an abort. */
#pragma once

#include "cluster/group.h"

enum move_part { MOVE_NO_PART, MOVE_AS_SOURCE, MOVE_AS_TARGET };

struct shard_move {
    enum move_part part;
    struct slot_move plan;
    uint64_t revision; /* 0 until it is in the map */
    uint64_t target_term;

    /* The owner sets these as the keys travel. */
    bool takes_keys; /* the target, once its leftovers are gone */
    bool is_frozen;
    bool is_ready; /* the target has all keys on all its disks */

    bool may_flip; /* the flip has been proposed, or the target has said that it is ready */
    bool is_given_up;
};

/* Of the last move that it began. */
struct move_outcome {
    enum { MOVE_HAS_NOT_ENDED, MOVE_IS_DONE, MOVE_IS_UNDONE, MOVE_IS_REFUSED } kind;
    struct failure cause;
};

/* What the node's pipeline must do about slots. */
struct slot_duty {
    bool leads;
    bool serves_reads; /* a follower's */
    bool drops_hidden; /* it deletes the keys of slots that it lacks */
    bool is_frozen;
    struct slot_set frozen;
    struct owned_slots owned; /* for a primary to log; with no map's id, it has none */
};

/* The node's data, as its owner last saw it. */
struct shard_data {
    struct owned_slots owned;
    bool has_rows, has_other_databases;
};

struct shard {
    uint64_t new_map_id;
    struct shard_data data;          /* the owner's until it leads; then `owned` may be ahead of the log */
    struct cluster_records *records; /* the last that it trusts; NULL before the first */
    bool leads;
    bool must_mend_map;  /* `records` has a repaired map, which the arbiter has yet to get */
    bool is_map_foreign; /* the arbiter's has another id */
    bool has_unowned;    /* some slots have no group */
    uint64_t map_seen_ns;

    struct shard_move move;
    struct move_outcome outcome;

    /* What an operator has asked for. */
    bool claims_unowned;     /* the slots that have no group are to be this one's */
    unsigned unwanted_group; /* or NO_GROUP */
};

void shard_init(struct shard *shard, unsigned group, uint64_t new_map_id);

/* After group_on_answer(). Takes over the records, and returns those that it no longer needs, or NULL. */
struct cluster_records *shard_on_records(struct shard *shard, struct group *group,
                                         struct cluster_records *records, uint64_t now_ns);
/* After anything that may have changed the group's role. It may change the records. */
void shard_follow_role(struct shard *shard, struct group *group);
/* False if the map needs no change. */
bool shard_propose(struct shard *shard, const struct group *group, uint64_t now_ns, struct map_swap *swap);
void shard_describe_duty(const struct shard *shard, struct slot_duty *duty);

/* For the orders of an operator. A move may begin only while the shard is free to. */
bool shard_is_free_to_move(const struct shard *shard);
bool shard_begin_move(struct shard *shard, const struct group *group, unsigned to,
                      const struct slot_set *slots, struct failure *failure);
bool shard_forget_group(struct shard *shard, unsigned number, struct failure *failure);
/* Takes back a claim, or the forgetting of a group, that has not been proposed yet. */
void shard_drop_orders(struct shard *shard);

/* For the target, once its map has that move. False if it may not take part. */
bool shard_join_move(struct shard *shard, const struct group *group, uint64_t revision, uint64_t term);
/* The first cause stays. A move that would fail again ends as refused, and any other as undone. */
__attribute__((format(printf, 3, 4))) void shard_give_up_move(struct shard *shard, bool would_fail_again,
                                                              const char *format, ...);

static inline unsigned shard_group(const struct shard *shard)
{
    return shard->data.owned.group;
}

static inline bool shard_runs_move(const struct shard *shard, enum move_part part)
{
    return shard->move.part == part && shard->move.revision && !shard->move.is_given_up;
}

static inline bool shard_has_map(const struct shard *shard)
{
    return shard->records && shard->records->map.id;
}
