/* DataDir at a node's start and stop: says so when it holds data that the node passes over, or doesn't hold
 * the node's. For the supervisor. */
#pragma once

#include "config/settings.h"
#include "disk/redo_space.h"

/* `*disk` stays NULL with Durability=none. */
bool data_dir_open(struct disk **disk, const struct settings *settings, struct failure *failure);
/* After the stop: whether the next start will find the data. */
bool data_dir_check_kept(const struct settings *settings, const struct redo_space *space,
                         struct failure *failure);
/* For --leave-cluster. `disk` may be NULL. */
bool data_dir_leave_cluster(struct disk *disk, uint64_t seed, struct failure *failure);
