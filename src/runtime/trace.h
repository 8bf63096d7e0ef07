/* The last signals that a thread ran, for the crash report. An entry is one call of a handler, and holds no
 * key and no value. Only its own thread writes it. */
#pragma once

#include <stdint.h>

enum { TRACE_ENTRIES = 256 };

struct trace_entry {
    uint64_t at_ns;
    uint16_t from_index, to_index;
    uint8_t from_type, to_type; /* enum block_type */
    uint8_t kind;               /* enum signal_kind */
    uint8_t detail;             /* the first signal's second byte: a request's opcode */
    uint32_t count;             /* 0 while the handler runs */
};

struct trace {
    uint64_t recorded; /* the newest is entries[(recorded - 1) % TRACE_ENTRIES] */
    struct trace_entry entries[TRACE_ENTRIES];
};

static inline struct trace_entry *trace_record(struct trace *trace, struct trace_entry entry)
{
    struct trace_entry *slot = &trace->entries[trace->recorded++ % TRACE_ENTRIES];
    *slot = entry;
    return slot;
}
