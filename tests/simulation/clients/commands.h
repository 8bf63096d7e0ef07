/* What a Redis client does: single commands, commands on all keys, and MULTI with or without WATCH. */
#pragma once

#include "client.h"

/* A WATCH that waits for its EXEC. All zeros is none. */
struct pending_watch {
    struct group *group;
    struct step *guard;
};

void commands_run_any(struct client *client, struct group *group);
void commands_run_step(struct client *client, struct group *group, struct step *step);
/* One MSET of short values, which is long enough to be run in slices if there are many groups. */
void commands_write_all(struct client *client);
/* Either watches a key, or sends a MULTI. `watcher` is the client's bit among those that run at one time. */
void commands_run_multi(struct client *client, struct group *group, struct pending_watch *watch,
                        uint32_t watcher);
/* Sends the entry's steps, from `first` on, in a MULTI. */
void commands_send_entry(struct client *client, struct entry *entry, unsigned first);
