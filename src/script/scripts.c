#include "script/scripts.h"

#include "base/require.h"

enum { CACHE_SHARE = 4 };
/* Room for the scripts of a few libraries. */
#define CACHE_BYTES_MIN (4 * MIB)

void scripts_add_guard(struct scripts *scripts, struct guard *guard)
{
    pthread_mutex_lock(&scripts->lock);
    LIST_INSERT_HEAD(&scripts->guards, guard, in_node);
    pthread_mutex_unlock(&scripts->lock);
}

void scripts_remove_guard(struct scripts *scripts, struct guard *guard)
{
    pthread_mutex_lock(&scripts->lock);
    LIST_REMOVE(guard, in_node);
    pthread_mutex_unlock(&scripts->lock);
}

enum script_phase scripts_kill(struct scripts *scripts)
{
    enum script_phase found = PHASE_NOT_BUSY;
    pthread_mutex_lock(&scripts->lock);
    struct guard *guard;
    LIST_FOREACH (guard, &scripts->guards, in_node) {
        enum script_phase phase = guard_kill(guard);
        if (phase == PHASE_BUSY || phase == PHASE_KILLED)
            found = PHASE_BUSY;
        else if (found == PHASE_NOT_BUSY)
            found = phase;
    }
    pthread_mutex_unlock(&scripts->lock);
    return found;
}

void scripts_init(struct scripts *scripts, const struct settings *settings)
{
    *scripts = (struct scripts){.settings = settings};
    script_cache_init(&scripts->cache, MAX(settings->script_memory_limit / CACHE_SHARE, CACHE_BYTES_MIN));
    pthread_mutex_init(&scripts->lock, NULL);
}

void scripts_destroy(struct scripts *scripts)
{
    require(LIST_EMPTY(&scripts->guards));
    script_cache_destroy(&scripts->cache);
    pthread_mutex_destroy(&scripts->lock);
}
