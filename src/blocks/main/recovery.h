/* Loads the node's files at its start: io reads ahead, and all ldms apply what it read.
 * Only main's thread. */
#pragma once

#include "signals/durable_signal.h"
#include "signals/io_job.h"

struct durable;

struct recovery {
    const struct survey *survey;
    unsigned jobs_out;
    bool has_read_all;
    bool has_succeeded;
    double progress;
    uint64_t began_ns;
    uint64_t reported_ns;
    struct failure failure;
    atomic_bool has_failed; /* set after `failure` */
};

void recovery_begin(struct durable *durable);
void recovery_on_job_done(struct durable *durable, struct io_job *job);
void recovery_on_loaded(struct durable *durable, const struct durable_signal *signal);
