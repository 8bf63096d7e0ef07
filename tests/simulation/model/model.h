/* What the node should do, with no threads, locks or files: a few keys, and a function for each verb. */
#pragma once

#include <baton/status.h>

#include "value.h"

/* Keys come in groups, and nothing atomic spans two, so each group's history can be checked alone. */
enum { GROUP_KEYS = 3, HASH_FIELDS = 3 };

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
    struct cell cells[GROUP_KEYS];
};

enum verb_trait { VERB_WRITES = 1, VERB_HAS_MANY_KEYS = 2 };

/* X(name, function, traits) */
#define VERBS(X)                                              \
    X(READ, read_plain, 0)                                    \
    X(WRITE, write_plain, VERB_WRITES)                        \
    X(INSERT, insert_plain, VERB_WRITES)                      \
    X(UPDATE, update_plain, VERB_WRITES)                      \
    X(DELETE, delete_one, VERB_WRITES)                        \
    X(ADD, add_to_counter, VERB_WRITES)                       \
    X(SET_TEXT, set_text, VERB_WRITES)                        \
    X(SET_UNTIL, set_until, VERB_WRITES)                      \
    X(GETSET, swap, VERB_WRITES)                              \
    X(GETDEL, take, VERB_WRITES)                              \
    X(INCR, increment, VERB_WRITES)                           \
    X(APPEND, append, VERB_WRITES)                            \
    X(EXPIRE, expire, VERB_WRITES)                            \
    X(PERSIST, persist, VERB_WRITES)                          \
    X(EXPIRETIME, read_deadline, 0)                           \
    X(HSET, set_field, VERB_WRITES)                           \
    X(HSET_ALL, set_fields, VERB_WRITES)                      \
    X(HDEL, delete_field, VERB_WRITES)                        \
    X(HINCRBY, increment_field, VERB_WRITES)                  \
    X(HMGET, read_fields, 0)                                  \
    X(MGET, read_many, VERB_HAS_MANY_KEYS)                    \
    X(EXISTS, count_many, VERB_HAS_MANY_KEYS)                 \
    X(MSET, write_many, VERB_WRITES | VERB_HAS_MANY_KEYS)     \
    X(MSETNX, insert_many, VERB_WRITES | VERB_HAS_MANY_KEYS)  \
    X(DEL, delete_many, VERB_WRITES | VERB_HAS_MANY_KEYS)     \
    X(RENAME, move, VERB_WRITES | VERB_HAS_MANY_KEYS)         \
    X(FLUSHALL, delete_all, VERB_WRITES | VERB_HAS_MANY_KEYS) \
    X(WATCH, watch, VERB_WRITES)                              \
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
    struct value values[GROUP_KEYS]; /* one for each key or field */
};

/* One command, and what came of it. */
struct step {
    enum verb verb;
    unsigned key_count, keys[GROUP_KEYS];
    unsigned field;
    int64_t number; /* a counter, a deadline, or a watcher's bit */
    struct value values[GROUP_KEYS];

    enum { STEP_UNANSWERED, STEP_ANSWERED, STEP_REFUSED } fate;
    struct outcome outcome;
};

struct outcome model_apply(struct state *state, const struct step *step);
const char *model_verb_name(enum verb verb);
bool model_verb_has(enum verb verb, enum verb_trait trait);
/* A bit for each key that it names. */
unsigned model_keys_of(const struct step *step);
