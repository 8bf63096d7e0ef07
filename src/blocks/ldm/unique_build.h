/* Gives the rows that one partition has already their entries in a new unique index, while they are in use.
 *
 * From its start, every write sees to its own row's entry. So it is enough to run a job (signals/index_job.h)
 * for each key that had a row then, committed or not. The job waits for the key's lock, and adds the entry of
 * whatever row it finds. Whoever comes second with a value gets BATON_DUPLICATE, be it a write or the build.
 *
 * It is kept in the partition, and no job is under way during a reshape. On the owner's thread. */
#pragma once

#include "blocks/ldm/ldm.h"
#include "signals/index_job.h"

/* `table` is the id that clients know. A partition that never had a row of it has nothing to build. */
void unique_build_begin(struct ldm *ldm, struct partition *partition, uint32_t table, uint32_t index);

enum { UNIQUE_BUILD_GOES_ON = -1, UNIQUE_BUILD_WAITS = -2 };

/* One of those two, or the enum baton_status with which it has ended. */
int unique_build_run_slice(struct ldm *ldm, struct partition *partition);
void unique_build_on_row_indexed(struct ldm *ldm, struct index_job *job);
