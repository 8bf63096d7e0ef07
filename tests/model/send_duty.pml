/* src/runtime/send_duty.c: one thread at a time runs a send block, and no reply is stranded when all threads sleep.
 * With -DWITHOUT_RECHECK the holder doesn't look at `is_pending` after it unlocks, and the check must fail. */
#include "doorbell.pml"

/* Workers 0 and 1 may send; worker 2 is nosend. */
#define WORKERS 3
#define MAY_SEND(worker) (worker < 2)
#define BATCHES 2

Doorbell doorbells[WORKERS];
bool is_called[WORKERS];
bool is_pending, is_taken;
byte batches_left = BATCHES, holders;
bool has_queued;    /* replies in the block's channels */
bool has_unwritten; /* bytes that it has gathered and not yet written */

inline try_to_run() {
    must_return = false;
    is_pending = true;
    if
    :: atomic { !is_taken -> is_taken = true; holders++; assert(holders == 1) };
        is_pending = false;
        d_step { has_unwritten = has_unwritten || has_queued; has_queued = false };
        /* transmit() may wait for more replies, and then asks to be called again. */
        if
        :: has_unwritten = false
        :: d_step { has_unwritten -> must_return = true }
        fi;
        d_step { holders--; is_taken = false };
#ifndef WITHOUT_RECHECK
        has_posted = is_pending
#endif
    :: is_taken
    fi
}

inline hand_over(sender) {
    is_pending = true;
    is_called[sender] = true;
    ring(doorbells[sender], true, seen)
}

/* send_duty_serve(). choose_sender() goes by load, so here it may pick any thread that may send. */
inline serve() {
    d_step { is_wanted = is_called[_pid]; is_called[_pid] = false };
    is_wanted = is_wanted && is_pending;
    if
    :: d_step { is_wanted || must_return || (has_posted && MAY_SEND(_pid)) -> is_wanted = false; has_posted = false };
        try_to_run()
    :: d_step { has_posted && !is_wanted && !must_return && _pid != 0 -> has_posted = false }; hand_over(0)
    :: d_step { has_posted && !is_wanted && !must_return && _pid != 1 -> has_posted = false }; hand_over(1)
    :: else
    fi
}

active [WORKERS] proctype worker() {
    bool has_posted, must_return, is_wanted;
    mtype seen = AWAKE;
    do
    :: if
        :: d_step { batches_left > 0 -> batches_left--; has_queued = true; has_posted = true }
        :: skip
        fi;
        serve();
        if
        :: has_posted || must_return
        :: else ->
            doorbells[_pid].state = WAKE_IF_LOUD;
            if
            :: is_called[_pid] -> doorbells[_pid].state = AWAKE
            :: else -> sleep(doorbells[_pid])
            fi
        fi
    od
}

active proctype once_nothing_can_move() {
    timeout;
    assert(!has_queued && !has_unwritten)
}
