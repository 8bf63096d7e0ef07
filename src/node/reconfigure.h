/* Changes the settings of a running node. All threads stand still for the moment that this takes, so blocks
 * read settings as plain memory. For the supervisor. */
#pragma once

#include "node/credentials.h"
#include "node/lifecycle.h"

struct reconfigure {
    struct reconfigurer reconfigurer; /* for the pipeline's surroundings */
    struct platform *platform;
    struct lifecycle *lifecycle;

    /* main's thread writes the one after this, and then sets it. */
    atomic_bool is_wanted;
    struct bytes wanted_pairs;
};

/* The lifecycle may start later. */
void reconfigure_init(struct reconfigure *reconfigure, struct platform *platform,
                      struct lifecycle *lifecycle);

static inline bool reconfigure_is_due(const struct reconfigure *reconfigure)
{
    return atomic_load(&reconfigure->is_wanted);
}

/* Carries out a CONFIG SET, if one is wanted. */
void reconfigure_step(struct reconfigure *reconfigure);

/* Fills in what is `auto` among settings that are to follow the pipeline's, and checks that they can. */
bool reconfigure_resolve(const struct pipeline *pipeline, struct settings *next, struct failure *failure);
/* Pauses the threads, and swaps the settings in. With `credentials`, it also takes their users over, and
 * begins to use their TLS context. */
void reconfigure_put_in_force(struct lifecycle *lifecycle, const struct settings *next,
                              struct credentials *credentials);
