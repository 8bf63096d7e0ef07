/* All that a node is told at its start. One thread builds it: config_begin(), then a file and assignments, of
 * which later ones win, then config_resolve(). After that, any thread may read it. */
#pragma once

#include "config/layout.h"

struct config {
    struct settings settings;
    struct machine machine;
    struct layout layout;
    struct notices notices; /* the layout's too */
    bool will_not_serve;    /* it is for --check, --verify or --restore */
    char **origins; /* where each of SETTINGS was set, as "node.conf:3" or "--port"; NULL for a default */
};

void config_begin(struct config *config, const struct machine *machine);
void config_free(struct config *config);

/* Failures start with the origin. */
bool config_set(struct config *config, const char *name, const char *value, const char *origin,
                struct failure *failure);
bool config_assign(struct config *config, const char *key_equals_value, const char *origin,
                   struct failure *failure);

/* NULL if the setting has its default. */
const char *config_origin(const struct config *config, const struct setting *setting);

/* Puts the place where a setting was given before the failure. Always false. */
bool config_locate(const struct config *config, const char *name, struct failure *failure);

/* Fails with the place where the setting was given, its name, and then this text. Always false. */
__attribute__((format(printf, 4, 5))) bool config_refuse(const struct config *config, const char *name,
                                                         struct failure *failure, const char *format, ...);

/* Whether the file is one of systemd's credentials, which --check and the like can't read outside the
 * service. It adds a notice then. */
bool config_hides_file(struct config *config, const char *name, const char *path);

/* From the file that this setting names, if it does. `secret` has room for a password and its zero. */
bool config_read_secret(struct config *config, const char *name, char *secret, struct failure *failure);

/* Checks that a node which other machines can reach has PasswordFile or UsersFile, and that no node has
 * both. */
bool config_check_access(const struct config *config, const struct settings *settings,
                         struct failure *failure);

/* Plans the layout, reads the password, fills in the defaults that depend on the machine, and checks the
 * whole. */
bool config_resolve(struct config *config, struct failure *failure);

/* All of the above, from "Key=Value" strings that end with NULL. After a failure there is nothing to free. */
bool config_build(struct config *config, const char *const *assignments, const struct machine *machine,
                  struct failure *failure);
