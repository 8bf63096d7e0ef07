/* Why a copy must stop: the first failure, or an interruption. The main thread only, like all of this folder.
 *
 * Work that meets a failure notes it here and winds down, so that no step needs a way out of its own. */
#pragma once

#include "base/failure.h"
#include "common/cli.h"

struct halt {
    enum exit_status status; /* EXIT_OK until it is set */
    struct failure failure;
};

/* Only the first call counts. Always false. */
__attribute__((format(printf, 3, 4))) bool halt_set(struct halt *halt, enum exit_status status,
                                                    const char *format, ...);

/* Ctrl-C and its kin, counted. */
struct interrupts {
    int descriptor; /* readable when one has come */
    unsigned count;
    unsigned tolerated; /* so many ask for an orderly end, and one more for a prompt one */
    uint64_t last_ns;
};

struct interrupts interrupts_catch(void);
bool interrupts_are_urgent(struct interrupts *interrupts);
