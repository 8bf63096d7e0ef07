/* rep on a sharded node. It runs the shard's state machine (cluster/shard.h), shows the records to the other
 * blocks, and has the supervisor carry out each new *duty*: which slots the pipeline is to serve, log and
 * freeze. The supervisor answers each with a report. On rep's thread.
 *
 *   source:  ldms --- a copy of the keys ---> giving.h ---> link ---> taking.h ---> main ---> ldms  :target
 *            io ----- then their redo ------'
 */
#pragma once

#include "blocks/rep/giving.h"
#include "blocks/rep/mesh.h"
#include "blocks/rep/taking.h"
#include "signals/sharding.h"

struct rep;

struct shards {
    struct shard shard;
    struct map_swap swap;
    struct slot_duty duty; /* the last that it gave */
    uint64_t duty_number;
    struct duty_report report;
    unsigned slot_job_count; /* a follower's epochs that change the slots, and are not applied yet */

    struct mesh mesh;
    struct giving giving;
    struct taking taking;
};

/* Once the node has loaded. */
struct shards *shards_create(struct rep *rep, uint64_t new_map_id);
/* Takes NULL too. */
void shards_destroy(struct shards *shards, struct pipeline *pipeline);

/* Takes them over. */
void shards_on_records(struct rep *rep, struct cluster_records *records);
/* These two are for the links that are not a follower's. */
void shards_on_message(struct rep *rep, struct link *link, struct link_message *message);
void shards_on_closed(struct rep *rep, struct link *link);

/* False until the node's data has been looked at; the group must not begin before that. */
bool shards_take_report(struct rep *rep);
/* Returns when to be called again at the latest. */
uint64_t shards_advance(struct rep *rep);
/* If the map needs a change, and the arbiter is free. */
void shards_propose(struct rep *rep);

/* Publishes how far this node's own move has come, and logs its end. */
void shards_show_move(struct rep *rep);

/* Whether the pipeline is as the state machine wants it now. */
bool shards_is_duty_done(struct shards *shards);
