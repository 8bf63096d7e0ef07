/* The tallies of all blocks. A tally belongs to a block's id, and outlives the block, so a reshape loses no
 * count. */
#pragma once

#include <pthread.h>

#include "commands/tally.h"

struct tallies {
    struct tally **by_block;
    unsigned count;
    pthread_mutex_t lock;
    struct tally at_reset; /* the sum at the last CONFIG RESETSTAT, under the lock */
};

void tallies_init(struct tallies *tallies);
void tallies_destroy(struct tallies *tallies);

/* For a block that is being made, while no other runs but io. */
struct tally *tallies_of_block(struct tallies *tallies, unsigned id);

/* The rest is for any block's thread. The first counts from the node's start, and the second from the last
 * reset. */
void tallies_sum(const struct tallies *tallies, struct tally *sum);
void tallies_sum_since_reset(struct tallies *tallies, struct tally *sum);
void tallies_reset(struct tallies *tallies);
