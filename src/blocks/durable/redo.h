/* An ldm's redo: the changes of the open epochs, until they are sealed. Only that ldm's thread.
 *
 * main closes an epoch by moving the shared number on, and asks each ldm to seal it. A transaction that spans
 * ldms pins each one's epoch as it prepares, and tc then picks one epoch for all: the pinned one or the next.
 * A pinned epoch isn't sealed, so at most two are open. */
#pragma once

#include "blocks/io/io_job.h"
#include "blocks/io/room.h"
#include "disk/record.h"

struct redo_epoch {
    struct redo_part *part; /* NULL until something happens in it */
    struct record_writer writer;
    size_t unpromised_bytes; /* claimed, and not yet given to a change */
    size_t report_at;        /* the length at which main is told again */
    unsigned pins;
};

struct redo {
    struct block *ldm;
    struct durable *durable;
    struct room *room;
    const _Atomic uint64_t *open_epoch;
    size_t transaction_bytes_max;
    size_t length_hint;
    uint64_t current;
    uint64_t sealed;
    uint64_t to_seal;
    struct redo_epoch epochs[2]; /* by the number's lowest bit */
};

void redo_init(struct redo *redo, struct durable *durable, struct block *ldm);
/* Hands main what isn't sealed. Every thread but io's must stand still. */
void redo_destroy(struct redo *redo);

/* The open epoch. The ldm asks each time after it has dequeued signals, and nobody else does: a change in
 * the older of two readings would be replayed before one that it had overwritten. */
static inline uint64_t redo_current_epoch(struct redo *redo)
{
    return redo->current = atomic_load(redo->open_epoch);
}

/* Whether a transaction may log that many changes, with that many bytes of keys, fields and values between
 * them: BATON_OK, BATON_REDO_FULL or BATON_REDO_TOO_LARGE. What was allowed may be logged until the current
 * epoch is sealed, which a pin puts off. */
int redo_check(struct redo *redo, size_t bytes, size_t change_count, bool only_frees);

/* These can't fail. The epoch is the current one, or the one that tc chose while this ldm held a pin. */
void redo_log(struct redo *redo, uint64_t number, const struct partition *partition, uint32_t table,
              const struct change *change);
/* The partition's `kv` was emptied, and its generation raised. */
void redo_log_emptying(struct redo *redo, uint64_t number, const struct partition *partition);

/* Keeps the current epoch, which it returns, from being sealed. */
uint64_t redo_pin(struct redo *redo);
void redo_unpin(struct redo *redo, uint64_t number);

/* main has closed the epoch. It is sealed now, or at its last unpin. */
void redo_seal(struct redo *redo, uint64_t number);
