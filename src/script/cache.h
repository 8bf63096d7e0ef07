/* The texts of a node's scripts, by their SHA-1. Each interpreter compiles for itself those that it runs.
 *
 * When it is full, the oldest quarter goes: first those that only EVAL has brought, since their clients have
 * the text at hand. Any thread. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "base/buffer.h"

#define SCRIPT_BYTES_MAX (16 * MIB)

/* In small hexadecimal digits. */
enum { SCRIPT_NAME_BYTES = 40 };
struct script_name {
    char text[SCRIPT_NAME_BYTES + 1];
};

enum script_origin { SCRIPT_FROM_EVAL, SCRIPT_FROM_LOAD, SCRIPT_ORIGIN_COUNT };

struct script_cache {
    pthread_mutex_t lock;
    void *tree;
    TAILQ_HEAD(cached_scripts, cached_script) by_age[SCRIPT_ORIGIN_COUNT];
    size_t bytes, bytes_max;
    /* It rises when scripts go, and interpreters then drop all that they have compiled. */
    _Atomic uint64_t generation;
};

/* It takes no lock or memory, so a guard need not be held for it. */
struct script_name script_name_of(struct bytes text);
/* False if no script can have that name. */
bool script_name_parse(struct bytes digits, struct script_name *name);

/* A script that is larger than `bytes_max` is kept alone. */
void script_cache_init(struct script_cache *cache, size_t bytes_max);
void script_cache_destroy(struct script_cache *cache);

/* False if there is no memory. */
bool script_cache_add(struct script_cache *cache, const struct script_name *name, struct bytes text,
                      enum script_origin origin);
/* If it is there, its text is appended to `text`, which may be NULL. */
bool script_cache_find(struct script_cache *cache, const struct script_name *name, struct buffer *text);
void script_cache_flush(struct script_cache *cache);
