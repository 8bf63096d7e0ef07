/* src/runtime/doorbell.h, step by step. Each statement is one seq_cst access or one system call, which is why
 * spin's interleavings are all that the hardware can do. */
mtype = { AWAKE, WAKE_IF_LOUD, WAKE_ALWAYS };

typedef Doorbell {
    mtype state = AWAKE;
    bool has_edge /* the eventfd was written, and epoll has not yet reported that */
};

/* doorbell_ring(). `seen` is the caller's scratch variable. */
inline ring(bell, is_loud, seen) {
    seen = bell.state;
    if
    :: seen == WAKE_ALWAYS || (seen == WAKE_IF_LOUD && is_loud) ->
        d_step { seen = bell.state; bell.state = AWAKE };
        if
        :: seen != AWAKE -> bell.has_edge = true
        :: else
        fi
    :: else
    fi;
    seen = AWAKE
}

/* worker_poll() on a busy or spinning thread swallows an edge. */
inline maybe_poll(bell) {
    if
    :: bell.has_edge = false
    :: skip
    fi
}

/* worker_poll() with no timeout, and waiting_end_sleep(). */
inline sleep(bell) {
    if
    :: true -> atomic { bell.has_edge -> bell.has_edge = false }
    :: true /* a socket or a timer ends the sleep first */
    fi;
    bell.state = AWAKE
}
