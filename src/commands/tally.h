/* The counters of one block, which only rise. Only that block adds to them; any thread may read. */
#pragma once

#include "base/counter.h"
#include "commands/command_index.h"
#include "commands/error_names.h"

/* The last has no upper bound. */
enum { LATENCY_BUCKETS = 20 };
extern const uint64_t LATENCY_BOUNDS_NS[LATENCY_BUCKETS - 1];

struct latencies {
    struct counter counts[LATENCY_BUCKETS];
    struct counter sum_ns;
};

struct command_tally {
    struct counter calls, ns;
    struct counter rejected; /* before it ran */
    struct counter failed;
};

/* It holds nothing but counters, so tallies can be added up as arrays. */
struct tally {
    struct counter operations; /* on rows */
    struct counter ldm_reads, query_reads;
    struct counter hits, misses;
    struct counter expired, evicted;
    struct counter requests, connections, rejected_connections, dropped_connections;
    struct counter received_bytes, sent_bytes;
    struct counter commits, aborts, lock_waits;
    struct latencies request_latencies, sync_latencies;
    struct counter errors[ERROR_NAME_COUNT];
    struct command_tally commands[COMMAND_NUMBERS_MAX];
};

void latencies_add(struct latencies *latencies, uint64_t ns, uint64_t times);

/* For a reply that is an error, and starts there. `command` may be NULL. */
void tally_count_error(struct tally *tally, const struct command *command, const struct buffer *reply,
                       size_t start);

void tally_add(struct tally *sum, const struct tally *tally);
void tally_subtract(struct tally *sum, const struct tally *tally);

static inline struct command_tally *tally_of_command(struct tally *tally, const struct command *command)
{
    return &tally->commands[command_index_number(command)];
}
