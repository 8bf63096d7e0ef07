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
#include "blocks/outbox.h"

struct durable {
    struct pipeline *pipeline;
    struct block *main;
    struct outbox *outbox; /* main's */
    struct room room;
    struct io io;

    LIST_HEAD(, io_job) jobs; /* wherever they are */
    struct buffer dictionary; /* the last that was logged */
    bool holds_writers;
    uint64_t assess_at_ns;
    bool is_assessing;
    struct epochs epochs;
    struct checkpointer checkpointer;
    struct recovery recovery;
    struct backups backups;
};

struct durable_figures {
    uint64_t epoch, durable_epoch;
    uint64_t redo_used, redo_size;
    uint64_t checkpoints;
    bool checkpoint_running;
    bool disk_full;
    double checkpoint_progress, recovery_progress; /* from 0 to 1 */
};

/* Sets the pipeline's `durable`, `io` and `is_loading`. Its partitions and its disk must be there. */
void durable_create(struct pipeline *pipeline, struct block *main, struct outbox *outbox);
/* Begins recovery, once main and io are placed and before their threads run. */
void durable_start(struct durable *durable, struct recovery_listener *listener);
/* After a reshape has built the new blocks, and before their threads run. */
void durable_resume(struct durable *durable);
/* For a clean stop: writes what is left. The keepers must be destroyed, and io's thread ended. */
void durable_finish(struct durable *durable);
/* Without durable_finish(), this is a crash. */
void durable_destroy(struct durable *durable);

/* For a signal for which signal_is_durability() holds. */
void durable_execute(struct durable *durable, const struct signal *signal);
void durable_on_timer(struct durable *durable);
/* CHECKPOINT or BACKUP, on a node that has loaded. */
void durable_on_request(struct durable *durable, const struct request *request);

/* Logs the whole dictionary, which the caller puts in force only after BATON_OK. Replies that reveal it must
 * carry
 * `*epoch`. `only_frees` is for a drop, which a full disk still takes. */
int durable_log_dictionary(struct durable *durable, struct bytes dictionary, bool only_frees,
                           uint64_t *epoch);

struct durable_figures durable_figures(const struct durable *durable);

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
