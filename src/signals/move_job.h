/* What rep asks of the ldms, through main, while slots move. An ldm does its part at one stroke, so a reshape
 * finds none half done. A job is rep's again when its signal has come back. */
#pragma once

#include "runtime/block.h"
#include "signals/copy_cursor.h"
#include "store/partition.h"

/* On the source: copy the next keys of these slots. */
struct slot_copy {
    struct slot_set slots;
    unsigned partition; /* one after the other; their count at the end */
    struct copy_cursor cursor;
    struct buffer records;
    struct logged_name name; /* database 0's, as it was just now */
};

/* On the target: apply these, and log them. */
struct slot_intake {
    struct buffer records; /* whole and sound */
    bool is_last_redo;     /* the source has frozen the slots, so it is too late to lack memory */
    int status;            /* BATON_BUSY if it is to be tried again */
    uint64_t epoch;        /* the last that has some of them */
    size_t claimed_bytes;  /* of redo; main's, like the next */
    unsigned awaited_ldms;
};

struct move_signal {
    uint8_t kind;
    bool is_malformed;
    struct slot_copy *copy;
    struct slot_intake *intake;
    uint64_t epoch;
};

SIGNAL_LAYOUT(struct move_signal);

static inline void move_signal_post(struct block *from, struct block *to, struct move_signal signal)
{
    memcpy(block_post(from, to), &signal, sizeof signal);
}
