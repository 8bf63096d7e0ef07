#include "signals/tallies.h"

#include <stdlib.h>

#include "base/memory.h"

void tallies_init(struct tallies *tallies)
{
    *tallies = (struct tallies){0};
    pthread_mutex_init(&tallies->lock, NULL);
}

void tallies_destroy(struct tallies *tallies)
{
    for (unsigned id = 0; id < tallies->count; id++)
        free(tallies->by_block[id]);
    free(tallies->by_block);
    pthread_mutex_destroy(&tallies->lock);
}

struct tally *tallies_of_block(struct tallies *tallies, unsigned id)
{
    if (id >= tallies->count)
        tallies->by_block = memory_need_resize(tallies->by_block, (id + 1) * sizeof(struct tally *));
    while (id >= tallies->count)
        tallies->by_block[tallies->count++] = memory_need_aligned(sizeof(struct tally));
    return tallies->by_block[id];
}

void tallies_sum(const struct tallies *tallies, struct tally *sum)
{
    memset(sum, 0, sizeof *sum);
    for (unsigned id = 0; id < tallies->count; id++)
        tally_add(sum, tallies->by_block[id]);
}

void tallies_sum_since_reset(struct tallies *tallies, struct tally *sum)
{
    pthread_mutex_lock(&tallies->lock);
    tallies_sum(tallies, sum);
    tally_subtract(sum, &tallies->at_reset);
    pthread_mutex_unlock(&tallies->lock);
}

void tallies_reset(struct tallies *tallies)
{
    pthread_mutex_lock(&tallies->lock);
    tallies_sum(tallies, &tallies->at_reset);
    pthread_mutex_unlock(&tallies->lock);
}
