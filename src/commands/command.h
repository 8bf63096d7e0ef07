/* A command is one row of a table, and one plain function. It knows no thread, signal or lock, and it is the
 * same whether it runs alone or in an EXEC. command_table.c has Redis's commands on data, and native.c the
 * native protocol's operations. Any thread may read the tables. */
#pragma once

#include <assert.h>

#include "base/buffer.h"
#include "commands/topics.h"
#include "protocol/resp_arguments.h"
#include "protocol/resp_encode.h"

/* Clients choose their features by this, so it is the version of Redis whose replies the node gives. The
 * second is the same with a byte for each part. */
#define REDIS_VERSION_FOLLOWED "7.2.0"
enum { REDIS_VERSION_NUMBER = 0x070200 };

struct access;
struct blocking;
struct command;
struct keyspace;
struct session_call;
struct time_source;

enum command_trait {
    /* It changes nothing, and needs only its key's row, so a query thread may serve it. */
    COMMAND_IS_SHAREABLE = 1 << 0,
    COMMAND_WRITES = 1 << 1,
    /* A write that can only make room. It goes on when DataMemory or the disk is full. */
    COMMAND_FREES = 1 << 2,
    /* It may log more than its arguments bring, and calls access_claim() for that. */
    COMMAND_CLAIMS = 1 << 3,
    /* With that: it may be as much as one of its keys holds. */
    COMMAND_COPIES = 1 << 4,
    /* It names no key, and works on every partition. */
    COMMAND_ON_ALL_PARTITIONS = 1 << 5,
    /* It runs other commands, so like an EXEC it can't wait once it has started. */
    COMMAND_IS_SCRIPT = 1 << 6,
    /* Like a write, it runs even if nobody will see its reply. */
    COMMAND_PUBLISHES = 1 << 7,
    /* Its key does not count as used, for eviction. */
    COMMAND_ONLY_GLANCES = 1 << 8,
    /* For users' rights: Redis's categories of these names. The others follow from the rest of its row. */
    COMMAND_IS_FAST = 1 << 9,
    COMMAND_IS_DANGEROUS = 1 << 10,
    COMMAND_IS_ADMIN = 1 << 11, /* and so dangerous too */
    /* Its operands may hold a password, so no log shows them. */
    COMMAND_HAS_SECRETS = 1 << 12,
    /* It puts a script in the node's cache, or looks for some there. */
    COMMAND_ADDS_A_SCRIPT = 1 << 14,
    COMMAND_NEEDS_SCRIPTS = 1 << 15,

    /* The rest are for commands that recv answers. */
    COMMAND_NEEDS_NO_PASSWORD = 1 << 16,
    /* It says LOADING like those that need the data. */
    COMMAND_WAITS_FOR_DATA = 1 << 17,
    /* Its answer shows the effects of earlier commands, so it waits for them. */
    COMMAND_IS_A_BARRIER = 1 << 18,
    /* Its answer is its argument, which may be as large as a value. */
    COMMAND_ECHOES = 1 << 19,
    /* After MULTI, it runs at once... */
    COMMAND_IS_NEVER_QUEUED = 1 << 20,
    /* ...or is refused. */
    COMMAND_IS_NEVER_IN_MULTI = 1 << 21,
    COMMAND_IS_EXEC = 1 << 22,
    /* A connection may send it while it has subscriptions, in RESP2 too. */
    COMMAND_SUITS_SUBSCRIBERS = 1 << 23,
    /* Its arguments are channels or patterns to listen to. */
    COMMAND_SUBSCRIBES = 1 << 24,
    /* Another block reads its arguments. */
    COMMAND_PASSES_OPERANDS = 1 << 25,
};

/* A row's `options` tell apart the commands that share a function. */
enum command_option {
    /* Without these, a time is in seconds from now. */
    OPTION_TIME_IN_MS = 1 << 0,
    OPTION_TIME_IS_ABSOLUTE = 1 << 1,
    OPTION_SUBTRACTS = 1 << 2,
    OPTION_WITH_NAMES = 1 << 3,
    OPTION_WITH_VALUES = 1 << 4,
    OPTION_ANSWERS_OK = 1 << 5,
    OPTION_ALL_DATABASES = 1 << 6,
    OPTION_ON_SHARD_CHANNELS = 1 << 7,
    OPTION_ON_PATTERNS = 1 << 8,
    OPTION_AT_TAIL = 1 << 9,
    OPTION_IF_PRESENT = 1 << 10,
    OPTION_IF_ABSENT = 1 << 11,
    /* It may write its keys in any database. */
    OPTION_IN_ANY_DATABASE = 1 << 12,
    /* A family may name bits of its own, from this one up. */
    OPTION_OF_A_FAMILY = 1 << 16,
};

/* A command of independent parts has its function called once for each key, on any ldm and in any order among
 * different keys. No part may fail. This says how their replies make one. */
enum __attribute__((packed)) command_parts {
    PARTS_NONE,
    PARTS_AS_ARRAY,
    PARTS_AS_SUM, /* each is :0 or :1 */
    PARTS_AS_OK,
};

/* What a command does with its keys, if more or less than COMMAND_WRITES says, for users' rights. */
enum __attribute__((packed)) command_key_use {
    KEYS_AS_USUAL,
    KEYS_MEASURED, /* a read that shows no value, so either right will do */
    KEYS_READ_TOO,
    KEYS_READ_WITH_GET, /* with that option */
    KEYS_STORED,        /* the first is written, and the others are read */
    KEYS_COPIED,        /* the first is read, and the second written */
    KEYS_MOVED,         /* the same, but the first is written too */
};

/* Where a command's keys are, as indexes among its arguments; its name is 0. A range may be followed
 * by a count. */
struct key_spec {
    int16_t first, last, step; /* `first` is 0 for none; a negative `last` counts from the end */
    int16_t count_at;          /* this argument says how many keys follow it */
    char keyword[8];           /* the keys are the first half of what follows it */
    char before_two_names[6];  /* an earlier option, whose two operands may look like the keyword */
};

/* The start of what an unfinished command keeps. `end` frees it, whether or not the command has finished. */
struct command_progress {
    void (*end)(struct command_progress *progress, struct keyspace *keyspace);
};

/* One run of a command's function. */
struct call {
    const struct command *command;
    /* RESP: the arguments after the key of `access`, or else after the name; for a part, those that
     * belong to its key. Native: the request's value. */
    struct bytes arguments;
    uint32_t count; /* of those, in RESP */
    enum resp_version version;
    uint16_t partition_key_length;      /* native */
    uint32_t table;                     /* the request's; in RESP, the id of its database */
    struct command_progress **progress; /* see COMMAND_UNFINISHED */
};

/* For a subcommand's function, whose arguments start with the subcommand's name. */
static inline struct bytes call_after_subcommand(const struct call *call)
{
    struct bytes arguments = call->arguments;
    resp_arguments_take(&arguments);
    return arguments;
}

/* A command on all partitions returns this, with no reply yet, to be called again. It keeps what it needs at
 * `progress`, which starts as NULL. Others may run in between, unless it is in an EXEC. */
enum { COMMAND_UNFINISHED = -2 };
/* See blocking.h. */
enum { COMMAND_BLOCKS = -4 };

/* `access` is the key that follows the name; if none does, only its `keyspace` is set. It appends the reply,
 * and returns an enum baton_status. An error takes the reply's place, and then nothing may have changed. */
typedef int command_function(struct access *access, const struct call *call, struct buffer *reply);
typedef int command_answer(struct session_call *call, struct buffer *reply);
/* False if it must be offered again later. */
typedef bool command_issuer(struct session_call *call);

struct command {
    char name[36]; /* in lower case; a subcommand's is "client|id" */
    int arity;     /* counts the name; a negative one is the least */
    const char *group;
    const char *summary;
    command_function *run;
    unsigned traits;
    unsigned options;
    struct key_spec keys;
    enum command_parts parts;
    enum command_key_use key_use;
    const struct blocking *blocking; /* NULL unless it may block */

    /* In place of `run`, for those that recv answers, or makes a task of in a way of their own. */
    command_answer *answer;
    command_issuer *issue;
    const struct command *subcommands;
};

static_assert(powerof2(sizeof(struct command)), "a row and its number are one shift apart");

/* Like a list of subcommands, it ends with an empty name. */
extern const struct command COMMANDS[];

static inline bool command_takes(const struct command *command, uint32_t count)
{
    return command->arity > 0 ? count == (uint32_t)command->arity : count >= (uint32_t)-command->arity;
}

/* Whether it adds data, and so is refused when memory or the disk is full. */
static inline bool command_grows(const struct command *command)
{
    return (command->traits & (COMMAND_WRITES | COMMAND_FREES)) == COMMAND_WRITES;
}

static inline enum topic_kind command_topic_kind(const struct command *command)
{
    if (command->options & OPTION_ON_PATTERNS)
        return TOPIC_PATTERN;
    return command->options & OPTION_ON_SHARD_CHANNELS ? TOPIC_SHARD_CHANNEL : TOPIC_CHANNEL;
}

static inline bool command_has_keys(const struct command *command)
{
    return command->keys.first || command->keys.count_at || *command->keys.keyword;
}

/* A walk over the keys of a call. */
struct key_walk {
    const struct key_spec *spec;
    struct bytes rest;
    uint32_t index, count;    /* of the first of `rest`, and of all arguments */
    uint32_t next, end, step; /* the indexes of the keys that are known so far */
    bool is_past_range;
};

/* `arguments` are those after the name, and `count` counts the name too. */
struct key_walk key_walk_start(const struct command *command, struct bytes arguments, uint32_t count);
bool key_walk_find_more(struct key_walk *walk);

/* `values` are the arguments between this key and the place of the next. */
static inline bool key_walk_next(struct key_walk *walk, struct bytes *key, struct bytes *values)
{
    if (walk->next >= walk->end && !key_walk_find_more(walk))
        return false;
    for (; walk->index < walk->next; walk->index++)
        resp_arguments_take(&walk->rest);
    *key = resp_arguments_take(&walk->rest);
    *values = walk->rest;
    walk->next += walk->step;
    for (walk->index++; walk->index < MIN(walk->next, walk->count); walk->index++)
        resp_arguments_take(&walk->rest);
    values->length -= walk->rest.length;
    return true;
}

/* At least as many as the walk gives. */
uint32_t command_key_count_max(const struct command *command, uint32_t count);

size_t command_count_subcommands(const struct command *command);

/* The HELP subcommand, as a row's function. The second writes its reply, for a row such as "client|help". */
command_function command_help;
int command_write_help(const struct command *help, struct buffer *reply);

/* Errors that several families give. `subcommand` is as the client wrote it. */
int command_refuse_long_key(struct buffer *reply);
int command_refuse_subcommand(struct buffer *reply, const char *command, struct bytes subcommand);

/* Whether the arguments are those of a flush: none, SYNC or ASYNC. */
bool command_is_flush_mode(struct bytes arguments);

/* TIME, for a connection or a script. */
int command_tell_time(struct time_source *time, struct buffer *reply);
