/* An ldm's part in a checkpoint: it copies its committed rows into the jobs that main sends, a slice at a
 * time, while writes go on. Redo makes up for whatever changes meanwhile. Only that ldm's thread. */
#pragma once

#include "blocks/io/io_job.h"
#include "signals/pipeline.h"

/* How far one partition is copied. It outlives the ldms, so a reshape doesn't disturb a checkpoint. */
struct copy_cursor {
    unsigned slot;  /* of the fragment; TABLE_SLOTS at the end */
    uint32_t table; /* that was in the slot when `position` was reached */
    uint64_t position;
    struct buffer maps; /* a record for each large map whose fields are still to come */
    size_t maps_done;
    uint64_t field_position;    /* in the first of those */
    struct counter per_million; /* for main to read */
};

struct copier {
    struct block *ldm;
    struct durable *durable;
    struct io_jobs jobs; /* the first is being filled */
    unsigned partition;  /* all of this ldm's before it are copied */
};

void copier_init(struct copier *copier, struct durable *durable, struct block *ldm);
/* Hands main the jobs that it holds. Every thread but io's must stand still. */
void copier_destroy(struct copier *copier);

void copier_take_job(struct copier *copier, struct io_job *job);
/* One slice. False if there was nothing to do. */
bool copier_copy_some(struct copier *copier);

/* For main, while no ldm holds a job. */
void copy_cursor_rewind(struct copy_cursor *cursor);
