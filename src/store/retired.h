/* Memory that is unlinked, but that a query thread may still be reading. It waits out a grace period in
 * batches, and its owner frees it. Only the partition's owner calls this. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

/* The node's are liburcu's; the simulation brings its own. */
struct grace_periods {
    /* Sets the flag, from any thread, once every reader has let go of what it could reach at this call. */
    void (*begin)(struct grace_periods *periods, atomic_bool *has_ended);
    /* Blocks until the flag is set. */
    void (*await)(struct grace_periods *periods, const atomic_bool *has_ended);
};

struct retired_batch;

struct retired {
    struct retired_batch *filling;
    STAILQ_HEAD(, retired_batch) waiting;
    struct grace_periods *periods;
    size_t bytes;
};

typedef void retired_release(void *context, void *memory, size_t size);

void retired_init(struct retired *retired);
void retired_destroy(struct retired *retired, retired_release *release, void *context);
void retired_add(struct retired *retired, struct grace_periods *periods, void *memory, size_t size);
/* True while more is waiting. */
bool retired_reclaim(struct retired *retired, retired_release *release, void *context);
