/* A running node that a comparison borrows: what it has, its reshapes, and the way back to its own layout.
 * The main thread only. */
#pragma once

#include "bench/load.h"
#include "compare/comparison.h"

struct remote {
    const struct target *target;
    struct password password;
    char *layout, *thread_config; /* its own, as is the next */
    unsigned responsiveness;
    unsigned other_clients;
    bool may_be_reshaped;
};

/* Fills in the comparison's `machine` and `running`. Returns an exit status, and has said why unless that is
 * EXIT_OK. remote_free() follows in any case. */
int remote_survey(struct remote *remote, struct comparison *comparison);
void remote_free(struct remote *remote);

baton_options remote_load_target(const struct remote *remote);

/* The node works the layout out by its own settings, so this also corrects the run's plan. */
bool remote_reshape(struct remote *remote, struct run *run, struct failure *failure);
/* After a failure it has said how to do that by hand. */
bool remote_restore(struct remote *remote);
