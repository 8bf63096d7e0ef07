/* Adaptive send: which thread runs a send block.
 *
 * A send block floats. A thread that has posted to it runs it after its own batch, unless the thread is
 * `nosend` or heavily loaded; then it calls a send thread, or else the least loaded thread that may send.
 *
 * The block has one consumer at a time, taken with a try-lock. A producer sets `is_pending` before it tries,
 * and the holder looks at that again after it unlocks; otherwise replies would be stranded. tests/model
 * checks this. */
#pragma once

#include "runtime/worker.h"

/* What one worker still has to do for one send block. It is open until the worker has run the block, or
 * passed that on to another. */
struct send_duty {
    bool is_open;
    bool has_posted;
    uint64_t transmit_by_ns; /* it left bytes unwritten, and must come back for them */
};

void send_duty_note(struct worker *worker, struct block *block);
/* True if signals ran. */
bool send_duty_serve(struct worker *worker, bool is_idle);
uint64_t send_duty_next_ns(const struct worker *worker);
