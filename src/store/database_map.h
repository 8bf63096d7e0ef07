/* SWAPDB moves no rows in the files. There, a database's keys keep the table id that they had, and a *map*
 * says which database each id stands for now. Every partition has a copy. Only the partition's owner. */
#pragma once

#include "store/partition.h"

/* For each database, the one whose id its keys have in the files. This layout is in the files. */
struct database_map {
    uint8_t logged_as[DATABASE_COUNT];
};

struct database_map database_map_of(const struct partition *partition);
bool database_map_is_valid(struct bytes map);

/* The table that has this id in the files. */
uint32_t database_map_find(const struct partition *partition, uint32_t logged_table);

/* Both set the map's version. They move no row, so they take no time. */
void database_map_swap(struct partition *partition, unsigned first, unsigned second, uint64_t version);
void database_map_follow(struct partition *partition, struct bytes map, uint64_t version);
