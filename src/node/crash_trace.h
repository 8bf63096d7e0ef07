/* What a crash trace says; docs/reference/traces.md explains it. It holds no key and no value. All of it is
 * async-signal-safe, and crash_handler.c calls it once the other threads stand still. */
#pragma once

#include <signal.h>

#include "node/crash_writer.h"
#include "runtime/worker.h"

struct crash {
    const siginfo_t *signal;
    const char *program; /* the path of batond */
    const char *layout;
    uint64_t at_ns;
};

/* One line, without its end. */
void crash_trace_write_reason(struct crash_writer *out, const struct crash *crash);
/* The reason, the layout, and a backtrace of the calling thread. */
void crash_trace_write_head(struct crash_writer *out, const struct crash *crash);
void crash_trace_write_thread(struct crash_writer *out, const struct crash *crash,
                              const struct worker *worker);
