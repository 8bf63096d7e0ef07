/* main's part on a backup node: it hands committed epochs to all ldms under one ticket, so that no read sees
 * a part of one, and keeps the dictionary and the epochs' numbers in step. Only main's thread. */
#pragma once

#include "signals/durable_signal.h"
#include "signals/io_job.h"

struct durable;

void applying_begin(struct durable *durable, struct io_job *job);
void applying_on_applied(struct durable *durable, const struct durable_signal *signal);
