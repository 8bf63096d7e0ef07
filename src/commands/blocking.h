/* How a blocking command's function works. It never waits: if there is nothing to take, it takes nothing,
 * writes the reply that it gives inside MULTI, and returns COMMAND_BLOCKS. Whoever runs it may then keep the
 * client waiting, and call the function again when one of its keys has changed. What it keeps at
 * `call->progress` lasts from one call to the next. At the timeout, the reply is a null array. Any thread. */
#pragma once

#include "commands/command.h"

/* In place of a timeout, for a call that does not wait. A timeout of 0 waits for ever. */
enum { BLOCKING_NEVER = -1 };

struct blocking {
    /* In milliseconds, from the arguments after the name. BLOCKING_NEVER also if they are wrong. */
    int64_t (*timeout_ms)(struct bytes arguments);
    uint8_t kind;         /* it is called again when one of its keys holds this kind of row... */
    bool fails_with_key;  /* ...and if this is set, after any change to one */
    bool is_on_first_key; /* the others are where the element goes */
};

/* The two usual places of a timeout in seconds. */
int64_t blocking_timeout_is_first(struct bytes arguments);
int64_t blocking_timeout_is_last(struct bytes arguments);

/* Each returns Redis's error, or NULL. */
const char *blocking_parse_seconds(struct bytes text, int64_t *timeout_ms);
const char *blocking_parse_ms(struct bytes text, int64_t *timeout_ms);
