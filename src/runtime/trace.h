/* The last signals that a thread ran, for the crash report. An entry is one call of a handler, and holds no
 * key and no value. Only its own thread writes it. */
#pragma once

#include "runtime/signal.h"

enum { TRACE_ENTRIES = 256 };
#define TRACE_WAITS UINT32_MAX

/* The bytes that follow the first signal's kind: a request's dialect and opcode. */
struct trace_detail {
    uint8_t bytes[3];
};

struct trace_entry {
    uint64_t at_ns;
    uint16_t from_index, to_index;
    uint8_t from_type, to_type; /* enum block_type */
    uint8_t kind;               /* enum signal_kind */
    struct trace_detail detail;
    uint32_t count; /* 0 while the handler runs; TRACE_WAITS if it took no signal */
};

struct trace {
    uint64_t recorded; /* the newest is entries[(recorded - 1) % TRACE_ENTRIES] */
    struct trace_entry entries[TRACE_ENTRIES];
};

static inline struct trace_detail trace_detail_of(const struct signal *signal)
{
    return (struct trace_detail){{signal->body[0], signal->body[1], signal->body[2]}};
}

static inline struct trace_entry *trace_record(struct trace *trace, struct trace_entry entry)
{
    struct trace_entry *slot = &trace->entries[trace->recorded++ % TRACE_ENTRIES];
    *slot = entry;
    return slot;
}
