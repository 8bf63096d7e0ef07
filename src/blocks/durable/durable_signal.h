/* The one shape of the signals between main, io and the ldms that keep data durable. */
#pragma once

#include "runtime/block.h"

struct durable_signal {
    uint8_t kind;
    bool is_large;     /* REDO_WAITING: too much to keep until the epoch's usual end */
    bool is_finished;  /* ROWS_COPIED: the ldm has no more */
    bool is_malformed; /* ROWS_LOADED */
    unsigned ldm;      /* ROWS_COPIED */
    uint64_t epoch;
    struct redo_part *part; /* SEALED; NULL if the ldm had nothing */
    struct io_job *job;
    const struct catalog *catalog; /* LOAD_BEGIN and LOAD_ROWS: at the end of redo */
    const struct catalog *checkpoint_catalog;
};

SIGNAL_LAYOUT(struct durable_signal);

static inline const struct durable_signal *durable_signal_of(const struct signal *signal)
{
    return (const void *)signal;
}

static inline void durable_signal_post(struct block *from, struct block *to, struct durable_signal signal)
{
    memcpy(block_post(from, to), &signal, sizeof signal);
}
