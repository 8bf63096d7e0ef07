/* Loads the node's files at its start: io reads ahead, and all ldms apply what it read. Only main's thread.
 */
#pragma once

#include "blocks/durable/durable_signal.h"
#include "blocks/io/io_job.h"

struct durable;

/* Told once, on main's thread: that the node is ready, with NULL, or why it can't start. */
struct recovery_listener {
    void (*on_end)(struct recovery_listener *listener, const struct failure *failure);
};

struct recovery {
    struct recovery_listener *listener;
    const struct survey *survey;
    unsigned jobs_out;
    bool has_read_all;
    bool has_failed;
    bool has_succeeded;
    double progress;
    uint64_t began_ns;
    uint64_t reported_ns;
};

void recovery_begin(struct durable *durable, struct recovery_listener *listener);
void recovery_on_job_done(struct durable *durable, struct io_job *job);
void recovery_on_loaded(struct durable *durable, const struct durable_signal *signal);
