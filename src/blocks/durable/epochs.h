/* Group commit. An epoch is open, then closed while the ldms seal it, then written, and then durable. Only
 * one is on its way at a time; whatever is logged meanwhile goes to disk together in the next. Only main's
 * thread. */
#pragma once

#include "base/counter.h"
#include "blocks/durable/durable_signal.h"
#include "blocks/io/io_job.h"

struct durable;

struct epochs {
    uint64_t open;
    struct counter durable;     /* `open` - 1, or - 2 while one is on its way */
    struct redo_parts parts[2]; /* by the number's lowest bit */
    unsigned awaited_seals;
    struct io_job *job;
    uint64_t close_at_ns; /* CLOCK_NEVER while nobody needs the open epoch */
    uint64_t vouch_at_ns; /* CLOCK_NEVER once the last written epoch is vouched for */
};

void epochs_init(struct durable *durable);
void epochs_destroy(struct durable *durable);
/* An epoch has come to be known as durable, so damage to it must not pass for a torn tail. */
void epochs_plan_vouch(struct durable *durable);
/* Recovery found that epoch to be the last. */
void epochs_begin(struct durable *durable, uint64_t epoch);

/* Takes over the part. The epoch is the open one, or the one being sealed. */
void epochs_add_part(struct durable *durable, uint64_t epoch, struct redo_part *part);
/* Sends the open epoch on its way as soon as it can go, and returns it. */
uint64_t epochs_hurry(struct durable *durable);

void epochs_on_waiting(struct durable *durable, const struct durable_signal *signal);
void epochs_on_sealed(struct durable *durable, const struct durable_signal *signal);
void epochs_on_written(struct durable *durable);
/* Does what is due, and returns when to be called again at the latest. */
uint64_t epochs_advance(struct durable *durable);
