/* The load flags that `baton bench` and `baton compare` share: flexAsynch's, and baton's own.
 * The main thread only. */
#pragma once

#include "base/failure.h"
#include "bench/load_options.h"
#include "common/cli.h"

struct load_flags;

/* `defaults` start from load_options_init(). free() releases the result. */
struct load_flags *load_flags_new(const struct load_options *defaults);

/* For a subcommand's own list of flags: {.more = load_flags_list(flags)}. */
const struct flag *load_flags_list(const struct load_flags *flags);

/* After cli_parse(). False is a wrong call: the flags don't fit together. */
bool load_flags_resolve(const struct load_flags *flags, struct load_options *options,
                        struct failure *failure);
