/* What the node should do, with no threads, locks or files: numbered keys, and a function for each verb. */
#pragma once

#include <baton/status.h>

#include "contents.h"
#include "world/scenario.h"

/* The keys of all databases and the rows of all tables share one numbering. */
enum { KEYS_MAX = 1152, HASH_FIELDS = 3 };
/* For a verb that writes, and doesn't go key by key. */
enum { STEP_KEYS_MAX = 6 };

/* The program of VERB_ADD aborts with this, for one counter in five. */
enum { ADD_ABORTED = BATON_PROGRAM_ERROR_FIRST, ADD_ABORTS_EVERY = 5 };

/* What a command on a stream's group gets if there is none. */
enum { NO_STREAM_GROUP = ADD_ABORTED + 1 };

/* A key of `kv`, or a row of a table. All zeros is an absent one. It is compared as bytes. */
struct cell {
    uint16_t kind;          /* an enum cell_kind */
    uint16_t may_have_twin; /* another key may hold the same values, through COPY */
    uint32_t watchers;      /* a bit for each client that has watched it since its last change */
    int64_t deadline_ms;
    int64_t counter;                  /* a row's second column, or a stream's last id */
    struct value values[HASH_FIELDS]; /* a string or a row has only the first */
    const struct contents *contents;  /* a hash has these members besides */
    int64_t next_for_group;           /* the lowest id that a stream's group may get; 0 without a group */
    const struct contents *pending;   /* the ids that the group has got, and not acknowledged */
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
    /* A string that was in its first key may be in its second afterwards. */
    VERB_CARRIES = 1 << 7,
    /* Its function is for two keys, and runs for each pair. */
    VERB_PAIR_BY_PAIR = 1 << 8,
    /* It names exactly two keys. */
    VERB_HAS_TARGET = 1 << 9,
    VERB_BLOCKS = 1 << 10,
    /* Its first key may hold another kind than the verb's. */
    VERB_CHECKS_KINDS = 1 << 11,
    /* Its values are members, and each comes with a number. */
    VERB_HAS_NUMBERS = 1 << 12,
    VERB_STORES = VERB_WRITES | VERB_HAS_VALUES,
    VERB_JOINS = VERB_WRITES | VERB_HAS_MANY_KEYS | VERB_LINKS_KEYS,
    VERB_MOVES = VERB_JOINS | VERB_HAS_TARGET,
};

/* X(name, function, kind, traits). A verb with a kind fails on a first key that holds another. */
#define PLAIN_VERBS(X)                                                                               \
    X(READ, read_plain, PLAIN, 0)                                                                    \
    X(WRITE, write_plain, ABSENT, VERB_STORES | VERB_REPLACES)                                       \
    X(INSERT, insert_plain, ABSENT, VERB_STORES)                                                     \
    X(UPDATE, update_plain, PLAIN, VERB_STORES | VERB_REPLACES)                                      \
    X(DELETE, delete_one, ABSENT, VERB_WRITES | VERB_REPLACES)                                       \
    X(ADD, add_to_counter, PLAIN, VERB_WRITES)                                                       \
    X(SET_TEXT, set_text, PLAIN, VERB_STORES | VERB_REPLACES)                                        \
    X(SET_UNTIL, set_until, ABSENT, VERB_STORES | VERB_REPLACES)                                     \
    X(GETSET, swap, PLAIN, VERB_STORES | VERB_REPLACES)                                              \
    X(GETDEL, take, PLAIN, VERB_WRITES | VERB_REPLACES)                                              \
    X(INCR, increment, PLAIN, VERB_WRITES)                                                           \
    X(APPEND, append, PLAIN, VERB_WRITES)                                                            \
    X(EXPIRE, expire, ABSENT, VERB_WRITES)                                                           \
    X(PERSIST, persist, ABSENT, VERB_WRITES)                                                         \
    X(EXPIRETIME, read_deadline, ABSENT, 0)                                                          \
    X(HSET, set_field, HASH, VERB_STORES)                                                            \
    X(HSET_ALL, set_fields, HASH, VERB_STORES)                                                       \
    X(HDEL, delete_field, HASH, VERB_WRITES)                                                         \
    X(HINCRBY, increment_field, HASH, VERB_WRITES)                                                   \
    X(HMGET, read_fields, HASH, 0)                                                                   \
    X(MGET, read_if_plain, ABSENT, VERB_HAS_MANY_KEYS | VERB_KEY_BY_KEY)                             \
    X(EXISTS, count_many, ABSENT, VERB_HAS_MANY_KEYS)                                                \
    X(MSET, write_plain, ABSENT, VERB_STORES | VERB_REPLACES | VERB_HAS_MANY_KEYS | VERB_KEY_BY_KEY) \
    X(MSETNX, insert_many, ABSENT, VERB_STORES | VERB_JOINS)                                         \
    X(DEL, delete_many, ABSENT, VERB_WRITES | VERB_REPLACES | VERB_HAS_MANY_KEYS)                    \
    X(RENAME, move, ABSENT, VERB_MOVES | VERB_CARRIES)                                               \
    X(MOVE, move_if_free, ABSENT, VERB_MOVES | VERB_CARRIES)                                         \
    X(COPY, copy, ABSENT, VERB_MOVES | VERB_CARRIES)                                                 \
    X(SWAPDB, exchange, ABSENT, VERB_WRITES | VERB_LINKS_KEYS | VERB_CARRIES | VERB_PAIR_BY_PAIR)    \
    X(KEYS, count_many, ABSENT, VERB_SURVEYS | VERB_KEY_BY_KEY)                                      \
    X(DBSIZE, count_roughly, ABSENT, VERB_SURVEYS)                                                   \
    X(FLUSHDB, clear, ABSENT, VERB_WRITES | VERB_REPLACES | VERB_KEY_BY_KEY)                         \
    X(FLUSHALL, clear, ABSENT, VERB_WRITES | VERB_REPLACES | VERB_KEY_BY_KEY)                        \
    X(WATCH, watch, ABSENT, VERB_WRITES)                                                             \
    X(STILL_WATCHED, check_watch, ABSENT, 0)                                                         \
    X(PUBLISH, NULL, ABSENT, VERB_HAS_VALUES)

#define COLLECTION_VERBS(X)                                                 \
    X(HSET_MEMBERS, add_members, HASH, VERB_STORES | VERB_HAS_NUMBERS)      \
    X(HDEL_MEMBERS, remove_members, HASH, VERB_STORES)                      \
    X(HGETALL, read_all, HASH, 0)                                           \
    X(LPUSH, push, LIST, VERB_STORES)                                       \
    X(RPUSH, push, LIST, VERB_STORES)                                       \
    X(LPOP, pop_head, LIST, VERB_WRITES)                                    \
    X(RPOP, pop_tail, LIST, VERB_WRITES)                                    \
    X(LTRIM, trim_list, LIST, VERB_WRITES)                                  \
    X(LSET, set_element, LIST, VERB_STORES)                                 \
    X(LINSERT, insert_before, LIST, VERB_STORES)                            \
    X(LREM, remove_equals, LIST, VERB_STORES)                               \
    X(LLEN, read_count, LIST, 0)                                            \
    X(LRANGE, read_all, LIST, 0)                                            \
    X(LMOVE, move_head_to_tail, LIST, VERB_MOVES)                           \
    X(BLMOVE, move_head_to_tail, LIST, VERB_MOVES | VERB_BLOCKS)            \
    X(BLPOP, pop_any_head, LIST, VERB_JOINS | VERB_BLOCKS)                  \
    X(SADD, add_members, SET, VERB_STORES)                                  \
    X(SREM, remove_members, SET, VERB_STORES)                               \
    X(SCARD, read_count, SET, 0)                                            \
    X(SMEMBERS, read_all, SET, 0)                                           \
    X(SMOVE, move_member, SET, VERB_STORES | VERB_MOVES)                    \
    X(SUNIONSTORE, store_union, SET, VERB_JOINS | VERB_CHECKS_KINDS)        \
    X(ZADD, add_members, SORTED_SET, VERB_STORES | VERB_HAS_NUMBERS)        \
    X(ZREM, remove_members, SORTED_SET, VERB_STORES)                        \
    X(ZINCRBY, increment_score, SORTED_SET, VERB_STORES)                    \
    X(ZPOPMIN, pop_lowest, SORTED_SET, VERB_WRITES)                         \
    X(ZRANGE, read_all, SORTED_SET, 0)                                      \
    X(ZUNIONSTORE, store_union, SORTED_SET, VERB_JOINS | VERB_CHECKS_KINDS) \
    X(BZPOPMIN, pop_any_lowest, SORTED_SET, VERB_JOINS | VERB_BLOCKS)       \
    X(XADD, add_entry, STREAM, VERB_STORES)                                 \
    X(XDEL, delete_entry, STREAM, VERB_WRITES)                              \
    X(XTRIM, trim_stream, STREAM, VERB_WRITES)                              \
    X(XRANGE, read_all, STREAM, 0)                                          \
    X(XREAD, read_after, STREAM, VERB_BLOCKS)                               \
    X(XINFO_STREAM, read_last_id, STREAM, 0)                                \
    X(XGROUP_CREATE, create_group, STREAM, VERB_WRITES)                     \
    X(XINFO_GROUPS, read_group, STREAM, 0)                                  \
    X(XREADGROUP, deliver, STREAM, VERB_WRITES | VERB_BLOCKS)               \
    X(XACK, acknowledge, STREAM, VERB_WRITES)                               \
    X(XPENDING, read_pending, STREAM, 0)                                    \
    X(STILL_BLOCKED, check_nothing_to_take, ABSENT, VERB_KEY_BY_KEY)

#define VERBS(X) PLAIN_VERBS(X) COLLECTION_VERBS(X)

enum verb {
#define VERB_ENUMERATOR(name, function, kind, traits) VERB_##name,
    VERBS(VERB_ENUMERATOR)
#undef VERB_ENUMERATOR
        VERB_COUNT,
    FIRST_COLLECTION_VERB = VERB_HSET_MEMBERS
};

/* A reply of either protocol. */
struct outcome {
    int64_t status; /* an enum baton_status */
    int64_t number;
    struct value values[HASH_FIELDS];
    const struct contents *contents; /* members are in the order of their names */
};

/* One command, and what came of it. */
struct step {
    enum verb verb;
    unsigned key_count, *keys;
    unsigned field; /* or an index, a channel, or the verb that is STILL_BLOCKED */
    unsigned count; /* how many elements it takes or keeps, or an index */
    /* A counter, a deadline, a watcher's bit, how many other keys DBSIZE may count, or a stream's id. */
    int64_t number;
    unsigned timeout_ms;
    unsigned value_count;
    struct value *values; /* one for each key, field or element */

    enum { STEP_UNANSWERED, STEP_ANSWERED, STEP_REFUSED } fate;
    struct outcome outcome;
    struct outcome *key_outcomes; /* instead, if the reply has something for each key */
};

/* With room for its keys and values. */
struct step *model_create_step(enum verb verb, unsigned key_count);
/* Makes room for another number of values than the verb usually has. */
void model_set_value_count(struct step *step, unsigned count);
/* One of its values, with the number that goes with it. */
struct element model_element(const struct step *step, unsigned index);
/* A step whose verb goes key by key has a part for each key, and so for pairs. Any other is its own only
 * part. */
unsigned model_part_count(const struct step *step);
struct step model_part(const struct step *step, unsigned index);

/* For a part. */
struct outcome model_apply(struct state *state, const struct step *step);
const char *model_verb_name(enum verb verb);
/* CELL_ABSENT if it takes any. */
enum cell_kind model_verb_kind(enum verb verb);
bool model_verb_has(enum verb verb, enum verb_trait trait);
