/* src/runtime/waiting.c: no thread stays asleep while a signal that it cares about waits in one of its channels.
 * With -DWITHOUT_RECHECK the sleeper doesn't look at its inputs after arming the doorbell, and the check must fail. */
#include "doorbell.pml"

#define PRODUCERS 2
#define FLUSHES 3

Doorbell doorbell;
bool has_loud[PRODUCERS], has_quiet[PRODUCERS]; /* published in each channel, and not yet run */
bool hears_quiet;

/* block_flush() */
active [PRODUCERS] proctype producer() {
    byte flush;
    bool is_loud;
    mtype seen;
    for (flush : 1 .. FLUSHES) {
        if
        :: atomic { is_loud = true; has_loud[_pid] = true }
        :: atomic { is_loud = false; has_quiet[_pid] = true }
        :: break
        fi;
        ring(doorbell, is_loud, seen)
    }
}

/* worker_has_input() reads one channel after the other. */
inline look_at_inputs() {
    for (input : 0 .. PRODUCERS - 1) {
        has_input = has_input || has_loud[input] || has_quiet[input]
    }
}

active proctype sleeper() {
    byte input;
    bool has_input;
    do
    :: maybe_poll(doorbell);
        for (input : 0 .. PRODUCERS - 1) {
            d_step { has_loud[input] = false; has_quiet[input] = false }
        }

        /* waiting_begin_sleep() */
        if
        :: atomic { hears_quiet = true; doorbell.state = WAKE_ALWAYS }
        :: atomic { hears_quiet = false; doorbell.state = WAKE_IF_LOUD }
        fi;
        has_input = false;
#ifndef WITHOUT_RECHECK
        look_at_inputs();
#endif
        if
        :: has_input -> doorbell.state = AWAKE
        :: else -> sleep(doorbell)
        fi
    od
}

active proctype once_nothing_can_move() {
    byte input;
    timeout;
    atomic {
        for (input : 0 .. PRODUCERS - 1) {
            assert(!has_loud[input] && !(hears_quiet && has_quiet[input]))
        }
    }
}
