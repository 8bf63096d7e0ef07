/* A program while it is built, and then as it travels. */
#pragma once

#include "client/queue.h"

#include <baton/program.h>

struct baton_program {
    int status; /* the first error */
    bool finished;
    struct baton_queue code; /* the header and instructions, whose jumps name labels; once finished, it all */
    struct baton_queue constants; /* tagged values */
    struct baton_queue labels;    /* for each, the uint32_t number of its instruction */
    char error[384];              /* what is wrong with a condition */
};

/* BATON_OK if `code` is a whole program. */
static inline int baton_program_state(const baton_program *program)
{
    if (!program)
        return BATON_CLIENT_OUT_OF_MEMORY;
    return program->status == BATON_OK && !program->finished ? BATON_BAD_CALL : program->status;
}
