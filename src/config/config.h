/* All that a node is told at its start. One thread builds it: config_init(), then a file and assignments, of
 * which later ones win, then config_resolve(). After that, any thread may read it. */
#pragma once

#include "config/layout.h"

struct config {
    struct settings settings;
    struct machine machine;
    struct layout layout;
    struct notices notices;       /* the layout's too */
    char *origins[SETTING_COUNT]; /* where each was set, as "node.conf:3" or "--port"; NULL for a default */
};

void config_init(struct config *config, const struct machine *machine);
void config_free(struct config *config);

/* Failures start with the origin. */
bool config_set(struct config *config, const char *name, const char *value, const char *origin,
                struct failure *failure);
bool config_assign(struct config *config, const char *key_equals_value, const char *origin,
                   struct failure *failure);

/* Plans the layout, reads the password, fills in the defaults that depend on the machine, and checks the whole. */
bool config_resolve(struct config *config, struct failure *failure);

/* All of the above, from "Key=Value" strings that end with NULL. After a failure there is nothing to free. */
bool config_build(struct config *config, const char *const *assignments, const struct machine *machine,
                  struct failure *failure);
