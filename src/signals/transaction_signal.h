/* What tc and ldm tell each other about an interactive transaction. */
#pragma once

#include "runtime/block.h"

struct transaction_signal {
    uint8_t kind;
    uint16_t status;
    struct transaction *transaction; /* tc's; to an ldm it is only a name */
    struct block *from;
    const struct connection *connection; /* only a name too: it may be gone */
    uint64_t
        epoch; /* COMMIT: the one to log it in, if it was prepared. PHASE_DONE: the last that it depends on */
    size_t logged_bytes; /* PHASE_DONE, after PREPARE */
};

SIGNAL_LAYOUT(struct transaction_signal);
