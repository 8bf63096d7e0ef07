/* The one shape of the signals between main, log, io, rep and the ldms that keep data durable. */
#pragma once

#include "signals/topology.h"

struct durable_signal {
    uint8_t kind;
    bool is_large;     /* REDO_WAITING: too much to keep until the epoch's usual end */
    bool is_finished;  /* ROWS_COPIED: the ldm has no more */
    bool is_malformed; /* ROWS_LOADED, APPLIED */
    unsigned ldm;      /* ROWS_COPIED */
    uint64_t ticket;   /* SEAL, APPLY */
    uint64_t epoch;
    struct redo_part *part; /* SEALED; NULL if the ldm had nothing */
    struct io_job *job;
    const struct survey *survey; /* LOAD_BEGIN, LOADED */
};

TICKET_LAYOUT(struct durable_signal);

static inline const struct durable_signal *durable_signal_of(const struct signal *signal)
{
    return (const void *)signal;
}

static inline void durable_signal_post(struct block *from, struct block *to, struct durable_signal signal)
{
    memcpy(block_post(from, to), &signal, sizeof signal);
}

static inline void durable_signal_broadcast(struct block *from, const struct shape *shape,
                                            enum block_type type, struct durable_signal signal)
{
    for (unsigned i = 0; i < shape->counts[type]; i++)
        durable_signal_post(from, shape->blocks[type][i], signal);
}
