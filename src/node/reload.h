/* SIGHUP: reads the settings again, with the files that they name. An error changes nothing. For the
 * supervisor. */
#pragma once

#include "node/lifecycle.h"
#include "node/options.h"

struct reload {
    struct options *options;
    /* As they were last read. Only what has changed since is taken over, so the rest keeps what CONFIG SET
     * gave. */
    struct settings as_written;
};

void reload_init(struct reload *reload, struct options *options);
void reload_destroy(struct reload *reload);

/* Says in the log what came of it. */
void reload_run(struct reload *reload, struct lifecycle *lifecycle);
