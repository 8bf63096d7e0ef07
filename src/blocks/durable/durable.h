/* All that main does for durability, in four parts: epochs, checkpointer, recovery and backups. It outlives a
 * reshape. Only main's thread, or whichever stands in for it while the others stand still.
 *
 *   ldm (keeper.h)  --- sealed redo, copied rows --->  main  --- jobs --->  io  --->  src/disk
 */
#pragma once

#include "blocks/durable/backups.h"
#include "blocks/durable/checkpointer.h"
#include "blocks/durable/epochs.h"
#include "blocks/durable/recovery.h"
#include "blocks/io/io.h"
#include "blocks/main/figures.h"
#include "signals/outbox.h"

struct definitions;

struct durable {
    struct pipeline *pipeline;
    struct block *main;
    struct outbox *outbox;           /* main's */
    struct definitions *definitions; /* main's */
    struct room room;
    struct io io;

    LIST_HEAD(, io_job) jobs; /* wherever they are */
    struct buffer dictionary; /* the last that was logged */
    bool holds_writers;
    bool is_stopping;
    uint64_t assess_at_ns;
    bool is_assessing;
    struct epochs epochs;
    struct checkpointer checkpointer;
    struct recovery recovery;
    struct backups backups;
};

/* Sets the pipeline's `durable`, `io` and `is_loading`. Its partitions and its disk must be there. */
void durable_create(struct pipeline *pipeline, struct outbox *outbox, struct definitions *definitions);
/* Begins recovery, once main and io are placed and before their threads run. */
void durable_start(struct durable *durable);
/* Any thread. Why the files can't be loaded; NULL unless that has turned out. */
const struct failure *durable_start_failure(const struct durable *durable);
/* After a reshape has built the new blocks, and before their threads run. */
void durable_resume(struct durable *durable);
/* A clean stop, once nothing writes: the first of these, then all blocks run until they rest, then the
 * second. */
void durable_begin_stop(struct durable *durable);
void durable_end_stop(struct durable *durable);
/* Without a stop, this is a crash. */
void durable_destroy(struct durable *durable);

/* For the DURABILITY_SIGNALS that go to main. */
void durable_execute(struct durable *durable, const struct signal *any);
void durable_on_timer(struct durable *durable);
/* CHECKPOINT or BACKUP, on a node that has loaded. */
void durable_on_request(struct durable *durable, const struct request *request);

/* Logs the whole dictionary, which the caller puts in force only after BATON_OK. Replies that reveal it must
 * carry `*epoch`. `only_frees` is for a drop, which a full disk still takes. */
int durable_log_dictionary(struct durable *durable, struct bytes dictionary, bool only_frees,
                           uint64_t *epoch);

union durability_figures durable_figures(const struct durable *durable);

/* For the four parts. */

struct io_job *durable_create_job(struct durable *durable, enum io_task task);
void durable_destroy_job(struct io_job *job);
void durable_submit(struct durable *durable, struct io_job *job);
/* Returns how many blocks it went to. */
unsigned durable_broadcast(struct durable *durable, enum block_type type, struct durable_signal signal);
void durable_refuse(struct durable *durable, const struct request *request, int status, const char *reason);

static inline uint64_t durable_now_ns(const struct durable *durable)
{
    return durable->main->worker->now_ns;
}
