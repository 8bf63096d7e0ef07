/* What the node should do, with no threads, locks or files: numbered keys, and a function for each verb. */
#pragma once

#include <baton/status.h>

#include "value.h"

/* The keys of all databases and the rows of all tables share one numbering. */
enum { KEYS_MAX = 1152, HASH_FIELDS = 3 };
/* For a verb that writes, and doesn't go key by key. */
enum { STEP_KEYS_MAX = 6 };

/* The program of VERB_ADD aborts with this, for one counter in five. */
enum { ADD_ABORTED = BATON_PROGRAM_ERROR_FIRST, ADD_ABORTS_EVERY = 5 };

/* A key of `kv`, or a row of a table. All zeros is an absent one. */
struct cell {
    enum { CELL_ABSENT, CELL_PLAIN, CELL_HASH } kind;
    uint32_t watchers; /* a bit for each client that has watched it since its last change */
    int64_t deadline_ms;
    int64_t counter;                  /* a row's second column */
    struct value values[HASH_FIELDS]; /* a string or a row has only the first */
};

struct state {
    struct cell cells[KEYS_MAX];
};

enum verb_trait {
    VERB_WRITES = 1 << 0,
    VERB_HAS_MANY_KEYS = 1 << 1,
    /* Its function is for one key, and runs for each. */
    VERB_KEY_BY_KEY = 1 << 2,
    /* What it leaves in one key depends on another. */
    VERB_LINKS_KEYS = 1 << 3,
    /* It reads all keys, but only some writes are whole in its eyes: see surveys.h. */
    VERB_SURVEYS = 1 << 4,
    VERB_HAS_VALUES = 1 << 5,
    /* A string that was in one of its keys is gone afterwards. */
    VERB_REPLACES = 1 << 6,
    VERB_STORES = VERB_WRITES | VERB_HAS_VALUES,
};

/* X(name, function, traits) */
#define VERBS(X)                                                                             \
    X(READ, read_plain, 0)                                                                   \
    X(WRITE, write_plain, VERB_STORES | VERB_REPLACES)                                       \
    X(INSERT, insert_plain, VERB_STORES)                                                     \
    X(UPDATE, update_plain, VERB_STORES | VERB_REPLACES)                                     \
    X(DELETE, delete_one, VERB_WRITES | VERB_REPLACES)                                       \
    X(ADD, add_to_counter, VERB_WRITES)                                                      \
    X(SET_TEXT, set_text, VERB_STORES | VERB_REPLACES)                                       \
    X(SET_UNTIL, set_until, VERB_STORES | VERB_REPLACES)                                     \
    X(GETSET, swap, VERB_STORES | VERB_REPLACES)                                             \
    X(GETDEL, take, VERB_WRITES | VERB_REPLACES)                                             \
    X(INCR, increment, VERB_WRITES)                                                          \
    X(APPEND, append, VERB_WRITES)                                                           \
    X(EXPIRE, expire, VERB_WRITES)                                                           \
    X(PERSIST, persist, VERB_WRITES)                                                         \
    X(EXPIRETIME, read_deadline, 0)                                                          \
    X(HSET, set_field, VERB_STORES)                                                          \
    X(HSET_ALL, set_fields, VERB_STORES)                                                     \
    X(HDEL, delete_field, VERB_WRITES)                                                       \
    X(HINCRBY, increment_field, VERB_WRITES)                                                 \
    X(HMGET, read_fields, 0)                                                                 \
    X(MGET, read_if_plain, VERB_HAS_MANY_KEYS | VERB_KEY_BY_KEY)                             \
    X(EXISTS, count_many, VERB_HAS_MANY_KEYS)                                                \
    X(MSET, write_plain, VERB_STORES | VERB_REPLACES | VERB_HAS_MANY_KEYS | VERB_KEY_BY_KEY) \
    X(MSETNX, insert_many, VERB_STORES | VERB_HAS_MANY_KEYS | VERB_LINKS_KEYS)               \
    X(DEL, delete_many, VERB_WRITES | VERB_REPLACES | VERB_HAS_MANY_KEYS)                    \
    X(RENAME, move, VERB_WRITES | VERB_HAS_MANY_KEYS | VERB_LINKS_KEYS)                      \
    X(KEYS, count_many, VERB_SURVEYS | VERB_KEY_BY_KEY)                                      \
    X(DBSIZE, count_roughly, VERB_SURVEYS)                                                   \
    X(FLUSHDB, clear, VERB_WRITES | VERB_REPLACES | VERB_KEY_BY_KEY)                         \
    X(FLUSHALL, clear, VERB_WRITES | VERB_REPLACES | VERB_KEY_BY_KEY)                        \
    X(WATCH, watch, VERB_WRITES)                                                             \
    X(STILL_WATCHED, check_watch, 0)

enum verb {
#define VERB_ENUMERATOR(name, function, traits) VERB_##name,
    VERBS(VERB_ENUMERATOR)
#undef VERB_ENUMERATOR
        VERB_COUNT
};

/* A reply of either protocol. */
struct outcome {
    int64_t status; /* an enum baton_status */
    int64_t number;
    struct value values[HASH_FIELDS];
};

/* One command, and what came of it. */
struct step {
    enum verb verb;
    unsigned key_count, *keys;
    unsigned field;
    int64_t number; /* a counter, a deadline, a watcher's bit, or how many other keys DBSIZE may count */
    struct value *values; /* one for each key or field */

    enum { STEP_UNANSWERED, STEP_ANSWERED, STEP_REFUSED } fate;
    struct outcome outcome;
    struct outcome *key_outcomes; /* instead, if the reply has something for each key */
};

/* With room for its keys and values. */
struct step *model_create_step(enum verb verb, unsigned key_count);
unsigned model_value_count(const struct step *step);
/* A step whose verb goes key by key has a part for each key. Any other is its own only part. */
unsigned model_part_count(const struct step *step);
struct step model_part(const struct step *step, unsigned index);

/* For a part. */
struct outcome model_apply(struct state *state, const struct step *step);
const char *model_verb_name(enum verb verb);
bool model_verb_has(enum verb verb, enum verb_trait trait);
