/* Memory that is unlinked, but that a query thread may still be reading. It waits out a grace period in
 * batches, and its owner frees it. Only the partition's owner calls this. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

#include "base/bytes.h"

/* The node's are liburcu's; the simulation brings its own. */
struct grace_periods {
    /* Sets the flag, from any thread, once every reader has let go of what it could reach at this call. */
    void (*begin)(struct grace_periods *periods, atomic_bool *has_ended);
    /* Blocks until the flag is set. */
    void (*await)(struct grace_periods *periods, const atomic_bool *has_ended);
};

typedef void retired_release(void *context, void *memory, size_t size);

struct retired {
    /* Before, in and after the grace period. */
    STAILQ_HEAD(, retired_batch) fresh, waiting, expired;
    atomic_bool has_ended;
    struct grace_periods *periods;
    retired_release *release;
    void *context;
    size_t bytes;
    /* Writers are slowed well before this, but a small request can replace a large row, and thousands may be
     * on their way already. */
    size_t bytes_max;
};

/* These two keep `bytes_max` within sensible bounds. */
void retired_init(struct retired *retired, size_t bytes_max, retired_release *release, void *context);
void retired_set_limit(struct retired *retired, size_t bytes_max);
void retired_destroy(struct retired *retired);
/* The memory may still be linked, until the next call of any of these. Past `bytes_max`, it first waits
 * for the readers. */
void retired_add(struct retired *retired, struct grace_periods *periods, void *memory, size_t size);
/* True while more is waiting. */
bool retired_reclaim(struct retired *retired);
/* Waits for the readers. All that was added must be unlinked by now. */
void retired_wait_until_at_most(struct retired *retired, size_t bytes);
