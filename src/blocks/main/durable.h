/* All that main does for durability, in five parts: checkpointer, recovery, backups, watchers and applying.
 * Only main's thread, or whichever stands in for it while the others stand still.
 *
 *   ldm  <--- rows to copy or to load --->  main  <--- jobs --->  io  --->  src/disk
 */
#pragma once

#include "blocks/main/backups.h"
#include "blocks/main/checkpointer.h"
#include "blocks/main/figures.h"
#include "blocks/main/recovery.h"
#include "blocks/main/watchers.h"
#include "signals/outbox.h"
#include "signals/pipeline.h"

struct definitions;

struct durable {
    struct pipeline *pipeline;
    struct block *main;
    struct outbox *outbox;           /* main's */
    struct definitions *definitions; /* main's */
    struct epochs *epochs;           /* these two are the pipeline's */
    struct redo_space *space;

    LIST_HEAD(, io_job) jobs;  /* wherever they are */
    struct buffer dictionary;  /* the last that was logged */
    uint64_t applied_position; /* on a backup node: the rows show redo up to here */
    bool is_stopping;
    uint64_t assess_at_ns;
    bool is_assessing;
    struct checkpointer checkpointer;
    struct recovery recovery;
    struct backups backups;
    struct watchers watchers;
};

/* Sets `is_loading`. The pipeline's partitions and its disk must be there. */
struct durable *durable_create(struct pipeline *pipeline, struct outbox *outbox,
                               struct definitions *definitions);
/* Begins recovery, once main and io are placed and before their threads run. */
void durable_start(struct durable *durable);
/* Any thread. Why the files can't be loaded; NULL unless that has turned out. */
const struct failure *durable_start_failure(const struct durable *durable);
/* After a reshape has built the new blocks, and before their threads run. */
void durable_resume(struct durable *durable);
/* Before a clean stop: if files are lost, the next try to write them anew begins at once. False if none is
 * lost, or the checkpointer's `failed_rewrites` has reached that number. */
bool durable_hurry_rewrite(struct durable *durable, uint64_t failures_max);
/* For a clean stop: it starts nothing more. */
void durable_stop(struct durable *durable);
/* Without a stop, this is a crash. */
void durable_destroy(struct durable *durable);

/* For the DURABILITY_SIGNALS that go to main. */
void durable_execute(struct durable *durable, const struct signal *any);
void durable_on_timer(struct durable *durable);
/* CHECKPOINT, BACKUP, WATCH, SAVE or BGSAVE, on a node that has loaded. */
void durable_on_request(struct durable *durable, const struct request *request);

/* Logs the whole dictionary, which the caller puts in force only after BATON_OK. Replies that reveal it must
 * carry `*epoch`. `only_frees` is for a drop, which a full disk still takes. After REDO_PENDING, try again on
 * SPACE_ALLOCATED. */
int durable_log_dictionary(struct durable *durable, struct bytes dictionary, bool only_frees,
                           uint64_t *epoch);
/* For the supervisor. False if it must be tried again. */
bool durable_log_slots(struct durable *durable, const struct owned_slots *owned);

union durability_figures durable_figures(const struct durable *durable);

/* For the five parts. */

/* The dictionary of loaded or received records. */
bool durable_take_dictionary(struct durable *durable, struct bytes saved, struct failure *failure);
/* Rows that are read from now on show all redo before this position. */
uint64_t durable_position_in_memory(const struct durable *durable);
/* Sends the open epoch on its way as soon as it can go, and returns the last that the rows may show. */
uint64_t durable_hurry(struct durable *durable);
struct io_job *durable_create_job(struct durable *durable, enum io_task task);
void durable_destroy_job(struct io_job *job);
void durable_submit(struct durable *durable, struct io_job *job);
void durable_refuse(struct durable *durable, const struct request *request, int status, const char *reason);

static inline uint64_t durable_now_ns(const struct durable *durable)
{
    return durable->main->worker->now_ns;
}
