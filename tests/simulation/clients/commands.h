/* What a Redis client does: single commands, commands on many or all keys, and MULTI with or without WATCH.
 */
#pragma once

#include "client.h"

enum { WATCHED_KEYS_MAX = 2 };

/* The WATCHes that wait for their EXEC. */
struct pending_watch {
    uint32_t watcher; /* the client's bit among those that run at one time */
    struct step *guards[WATCHED_KEYS_MAX];
    unsigned count;
};

/* For what is sent with resp_call(). The functions below select by themselves. */
void commands_select(struct client *client, unsigned database);
void commands_run_any(struct client *client);
/* `traits` is 0 or ENTRY_IS_BULK. */
void commands_run_step(struct client *client, struct step *step, unsigned traits);
/* One MSET of short values or one MGET, which is long enough to be run in slices if there are many keys. */
void commands_run_long(struct client *client);
/* A script that touches keys which it doesn't declare. */
void commands_run_script(struct client *client);
/* Either watches some keys, or sends a MULTI. */
void commands_run_multi(struct client *client, struct pending_watch *watch);
/* Sends the steps, which are in one database, in a MULTI, and notes their outcomes. They are part of no entry
 * of their own. */
void commands_read_together(struct client *client, struct step **steps, unsigned count);
