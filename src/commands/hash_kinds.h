/* Hashes, sets and sorted sets share the commands that work alike on them. A command's options say which of
 * the three it is for, and tell apart the others that share a function. */
#pragma once

#include "commands/command.h"
#include "commands/events.h"
#include "types/types.h"

enum {
    /* With neither, it is for a hash. */
    OPTION_ON_SET = OPTION_OF_A_FAMILY << 0,
    OPTION_ON_SORTED_SET = OPTION_OF_A_FAMILY << 1,
    /* With neither, it is a union. */
    OPTION_INTERSECTS = OPTION_OF_A_FAMILY << 2,
    OPTION_DIFFERS = OPTION_OF_A_FAMILY << 3,
    /* With neither, a range is one of ranks. */
    OPTION_BY_SCORE = OPTION_OF_A_FAMILY << 4,
    OPTION_BY_LEX = OPTION_OF_A_FAMILY << 5,
    OPTION_FROM_HIGHEST = OPTION_OF_A_FAMILY << 6,
    /* Those three are for its arguments to say. */
    OPTION_ANY_RANGE = OPTION_OF_A_FAMILY << 7,
    OPTION_STORES = OPTION_OF_A_FAMILY << 8,
    OPTION_ONLY_COUNTS = OPTION_OF_A_FAMILY << 9,
    OPTION_INCREMENTS = OPTION_OF_A_FAMILY << 10,
};

static inline enum row_kind hash_kind_of(const struct call *call)
{
    unsigned options = call->command->options;
    return options & OPTION_ON_SET ? ROW_SET : options & OPTION_ON_SORTED_SET ? ROW_SORTED_SET : ROW_HASH;
}

static inline enum event_class hash_kind_events(enum row_kind kind)
{
    return kind == ROW_SET ? EVENT_SET : kind == ROW_SORTED_SET ? EVENT_SORTED_SET : EVENT_HASH;
}
