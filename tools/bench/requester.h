/* One of flexAsynch's threads: it decides what the next transaction is, and owns those in flight.
 * One thread at a time. */
#pragma once

#include "base/bytes.h"
#include "bench/phase.h"

/* Neighbours in an array belong to different threads, hence the alignment. */
struct requester {
    _Alignas(CACHE_LINE_BYTES) uint32_t number;
    const struct load_options *options;
    struct link *link;
    struct random random;
    struct zipf zipf;

    /* Its share of the rows, and how many of those this run has inserted and updated, from the first on. */
    uint32_t first_row;
    uint32_t row_count;
    uint32_t inserted;
    uint32_t updated;
    uint8_t *refused; /* a bit for each row whose insert failed, and which may be someone else's; or NULL */

    /* In the running phase. */
    const struct phase *phase;
    uint32_t cursor;
    uint32_t sweep_length;
    uint32_t in_flight;
    struct transaction_queue spares;
    void *storage;
};

void requester_init(struct requester *requester, uint32_t number, const struct load_options *options,
                    struct link *link);
void requester_free(struct requester *requester);

/* False if there is no memory for the phase's transactions. */
bool requester_begin_phase(struct requester *requester, const struct phase *phase);

/* Only when it has work left, and fewer than the phase's `parallel` in flight. */
struct transaction *requester_define(struct requester *requester);

/* Clean-up will leave the rows of this failed insert alone. */
void requester_disown(struct requester *requester, const struct transaction *insert);

static inline bool requester_has_work(const struct requester *requester)
{
    return requester->phase->order == PHASE_RANDOM || requester->cursor < requester->sweep_length;
}

static inline void requester_recycle(struct requester *requester, struct transaction *transaction)
{
    STAILQ_INSERT_HEAD(&requester->spares, transaction, queue);
    requester->in_flight--;
}
