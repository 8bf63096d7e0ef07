/* What a node's interpreters share. It outlasts a reshape. Any thread. */
#pragma once

#include "config/settings.h"
#include "script/cache.h"
#include "script/guard.h"

struct scripts {
    const struct settings *settings;
    struct script_cache cache;
    pthread_mutex_t lock;
    LIST_HEAD(, guard) guards; /* one for each interpreter */
};

void scripts_init(struct scripts *scripts, const struct settings *settings);
void scripts_destroy(struct scripts *scripts);

void scripts_add_guard(struct scripts *scripts, struct guard *guard);
void scripts_remove_guard(struct scripts *scripts, struct guard *guard);

/* Kills the busy scripts that have not written. Returns PHASE_BUSY if there was one, or else what the others
 * are doing. */
enum script_phase scripts_kill(struct scripts *scripts);
