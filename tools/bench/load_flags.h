/* The load flags that `baton bench` and `baton compare` share: flexAsynch's, and baton's own.
 * The main thread only. */
#pragma once

#include "base/failure.h"
#include "bench/load_options.h"
#include "common/cli.h"

#define LOAD_WORKLOADS_HELP                                                                                \
    "Workloads:\n"                                                                                         \
    "  flexasynch   inserts, reads, updates, reads again and deletes every row of a table\n"               \
    "  mixed        reads and writes random keys\n"                                                        \
    "  transfer     moves money between two accounts in a transaction, and checks the totals\n"            \
    "  scan         reads ranges of an ordered index\n"                                                    \
    "  counters     raises two random counters in Redis's MULTI and EXEC, and checks their sum\n"          \
    "  lookup       reads random rows through a unique index\n"                                            \
    "  tatp         the standard Telecom Application Transaction Processing benchmark\n"                   \
    "The first is named after flexAsynch, the benchmark of MySQL's NDB Cluster. The flags with one dash\n" \
    "are that program's.\n"

struct load_flags;

/* `defaults` start from load_options_init(). free() releases the result. */
struct load_flags *load_flags_new(const struct load_options *defaults);

/* For a subcommand's own list of flags: {.more = load_flags_list(flags)}. */
const struct flag *load_flags_list(const struct load_flags *flags);

/* After cli_parse(). False is a wrong call: the flags don't fit together. */
bool load_flags_resolve(const struct load_flags *flags, struct load_options *options,
                        struct failure *failure);
