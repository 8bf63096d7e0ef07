/* What the blocks of a sharded node know of the slots. Each part says who may use it. */
#pragma once

#include <pthread.h>

#include "cluster/shard.h"
#include "store/partition.h"

/* Which requests recv lets in. It changes only while the threads stand still. */
struct slot_gate {
    struct slot_set served;
    struct slot_set frozen; /* requests for these wait */
    bool is_frozen;         /* and so do those that may touch any key */
    bool has_tables;
};

/* How the data stood when the supervisor had carried out a duty. */
struct duty_report {
    uint64_t number;
    bool has_failed; /* a freeze: transactions on `kv` stayed open, and nothing is frozen */
    struct shard_data data;
    struct logged_name name; /* database 0's */
    uint64_t last_epoch;     /* that has a change */
};

enum move_step { STEP_NONE, STEP_BEGINS, STEP_COPIES, STEP_CATCHES_UP, STEP_FLIPS };

/* For operators: the move that this node runs as its source, or the last one. */
struct move_view {
    enum move_step step;
    unsigned to, slot_count;
    double copied_share;
    uint64_t sent_bytes;
    struct move_outcome outcome;
};

struct sharding {
    struct slot_gate gate;
    struct node_address address;
    struct counter slot_count, moves_done, moves_undone; /* rep's; the moves that this node has begun */

    /* rep gives a duty the next number, and the supervisor reports on it. */
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t duty_number, report_number;

    pthread_mutex_t lock; /* for the rest */
    struct slot_duty duty;
    struct duty_report report;
    const struct cluster_records *records; /* rep's; NULL until it has some */
    struct move_view move;
};

struct sharding *sharding_create(const struct node_address *address);
/* Takes NULL too. */
void sharding_destroy(struct sharding *sharding);

/* The rest is for any thread. */

/* In place of a slot. */
enum { SLOT_OF_TABLES = -1 };

/* The primary of the group that has the slot. False if none is known. */
bool sharding_find_primary(struct sharding *sharding, int slot, struct node_address *address);
/* Redis Cluster's error for a slot that this node does not serve. */
int sharding_write_redirection(struct sharding *sharding, unsigned slot, struct buffer *reply);
