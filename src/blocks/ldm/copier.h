/* An ldm's part in a checkpoint: it copies its committed rows into the jobs that main sends, a slice at a
 * time, while writes go on. Redo makes up for whatever changes meanwhile. Only that ldm's thread. */
#pragma once

#include "runtime/block.h"
#include "signals/io_job.h"
#include "signals/move_job.h"

struct copier {
    struct block *ldm, *main;
    struct partition *const *partitions;
    unsigned partition_count;
    unsigned copied_count; /* of those */
    struct io_jobs jobs;   /* the first is being filled; a reshape hands them back to main */
};

void copier_init(struct copier *copier, struct block *ldm, struct block *main,
                 struct partition *const *partitions, unsigned partition_count);

void copier_take_job(struct copier *copier, struct io_job *job);
/* One slice. False if there was nothing to do. */
bool copier_copy_some(struct copier *copier);

/* For a move of slots: copies that job's next keys, in one call. */
void copier_copy_slots(struct partition *partition, struct slot_copy *job);
