#include "collections.h"

#include <sys/param.h>

enum { LONG_RUN_ODDS = 5, SHORT_RUN_MAX = 2, ANY_KEY_ODDS = 25, KEY_VERB_ODDS = 7, HOT_MEMBERS = 4 };
enum { TIMEOUT_MS_MAX = 60, ID_MAX = 30 };

struct verbs {
    const enum verb *each;
    size_t count;
};

#define VERB_LIST(...)                                                                 \
    {                                                                                  \
        (const enum verb[]){__VA_ARGS__}, COUNT_OF(((const enum verb[]){__VA_ARGS__})) \
    }

static const struct family {
    struct verbs usual, waits, audit;
} FAMILIES[] = {
    [CELL_HASH] = {VERB_LIST(VERB_HSET_MEMBERS, VERB_HSET_MEMBERS, VERB_HSET_MEMBERS, VERB_HDEL_MEMBERS,
                             VERB_HDEL_MEMBERS, VERB_HSET, VERB_HINCRBY, VERB_HMGET, VERB_HGETALL),
                   .audit = VERB_LIST(VERB_HGETALL)},
    [CELL_LIST] = {VERB_LIST(VERB_RPUSH, VERB_RPUSH, VERB_RPUSH, VERB_LPUSH, VERB_LPUSH, VERB_LPOP, VERB_RPOP,
                             VERB_LTRIM, VERB_LSET, VERB_LINSERT, VERB_LREM, VERB_LLEN, VERB_LRANGE,
                             VERB_LMOVE, VERB_BLMOVE, VERB_BLPOP),
                   VERB_LIST(VERB_BLPOP, VERB_BLPOP, VERB_BLMOVE), VERB_LIST(VERB_LRANGE)},
    [CELL_SET] = {VERB_LIST(VERB_SADD, VERB_SADD, VERB_SADD, VERB_SREM, VERB_SREM, VERB_SCARD, VERB_SMEMBERS,
                            VERB_SMOVE, VERB_SMOVE, VERB_SUNIONSTORE),
                  .audit = VERB_LIST(VERB_SMEMBERS)},
    [CELL_SORTED_SET] = {VERB_LIST(VERB_ZADD, VERB_ZADD, VERB_ZADD, VERB_ZREM, VERB_ZINCRBY, VERB_ZPOPMIN,
                                   VERB_ZRANGE, VERB_ZUNIONSTORE, VERB_BZPOPMIN),
                         VERB_LIST(VERB_BZPOPMIN), VERB_LIST(VERB_ZRANGE)},
    [CELL_STREAM] = {VERB_LIST(VERB_XADD, VERB_XADD, VERB_XADD, VERB_XADD, VERB_XADD, VERB_XADD, VERB_XDEL,
                               VERB_XTRIM, VERB_XRANGE, VERB_XREAD, VERB_XGROUP_CREATE, VERB_XREADGROUP,
                               VERB_XACK, VERB_XACK, VERB_XPENDING),
                     VERB_LIST(VERB_XREADGROUP, VERB_XREADGROUP, VERB_XREAD),
                     VERB_LIST(VERB_XRANGE, VERB_XINFO_STREAM, VERB_XINFO_GROUPS, VERB_XPENDING)},
};

static enum verb pick(struct verbs verbs)
{
    return verbs.each[world_below(verbs.count)];
}

/* One for keys of any kind. */
static enum verb draw_key_verb(void)
{
    if (scenario.has_copies && world_one_in(3))
        return VERB_COPY;
    if (scenario.databases > 1 && world_one_in(4))
        return VERB_MOVE;
    if (scenario.has_deadlines && world_one_in(4))
        return VERB_EXPIRE;
    return world_one_in(2) ? VERB_RENAME : VERB_DEL;
}

static unsigned draw_run_length(void)
{
    return (unsigned)world_between(1, world_one_in(LONG_RUN_ODDS) ? scenario.run_max : SHORT_RUN_MAX);
}

static unsigned draw_member_index(void)
{
    return (unsigned)world_below(world_one_in(2) ? HOT_MEMBERS : scenario.members);
}

static void draw_members(struct step *step, unsigned count)
{
    model_set_value_count(step, count);
    for (unsigned i = 0, first = draw_member_index(); i < count; i++)
        step->values[i] = value_member((first + i) % scenario.members);
}

/* The members among them are what LINSERT and LREM look for. */
static void draw_elements(struct step *step)
{
    model_set_value_count(step, draw_run_length());
    for (unsigned i = 0; i < step->value_count; i++)
        step->values[i] = world_one_in(8) ? value_member((unsigned)world_below(HOT_MEMBERS)) : value_invent();
}

static void draw_arguments(struct step *step)
{
    step->number = 1 + (int64_t)world_scale(ID_MAX);
    step->count = 1;
    step->timeout_ms = 1 + (unsigned)world_scale(TIMEOUT_MS_MAX);
    switch (step->verb) {
    case VERB_LPUSH:
    case VERB_RPUSH:
        draw_elements(step);
        break;
    case VERB_LINSERT:
        draw_members(step, 2);
        step->values[1] = value_invent();
        break;
    case VERB_LREM:
    case VERB_SMOVE:
    case VERB_ZINCRBY:
        draw_members(step, 1);
        break;
    case VERB_HSET_MEMBERS:
    case VERB_HDEL_MEMBERS:
    case VERB_SADD:
    case VERB_SREM:
    case VERB_ZADD:
    case VERB_ZREM:
        draw_members(step, draw_run_length());
        break;
    case VERB_LPOP:
    case VERB_RPOP:
    case VERB_ZPOPMIN:
    case VERB_XREAD:
    case VERB_XREADGROUP:
        step->count = draw_run_length();
        break;
    case VERB_LTRIM:
        step->count = (unsigned)world_below(scenario.members);
        break;
    case VERB_LSET:
    case VERB_XTRIM:
        step->count = (unsigned)world_scale(scenario.members);
        break;
    default:
        break;
    }
}

static struct step *draw_step(enum verb verb, enum cell_kind kind, const struct key_range *database)
{
    struct key_range keys = world_one_in(ANY_KEY_ODDS) ? *database : dataset_collections(database, kind);
    struct step *step;
    do
        step = dataset_draw_command(verb, keys.count > 1 || verb != VERB_COPY ? &keys : database);
    while (verb == VERB_COPY && step->keys[0] == step->keys[1]);
    if (verb >= FIRST_COLLECTION_VERB)
        draw_arguments(step);
    return step;
}

struct step *collections_draw(const struct key_range *database)
{
    enum cell_kind kind = WORLD_PICK(scenario.kinds);
    return draw_step(world_one_in(KEY_VERB_ODDS) ? draw_key_verb() : pick(FAMILIES[kind].usual), kind,
                     database);
}

bool collections_can_block(void)
{
    for (unsigned i = 0; i < SCENARIO_KINDS; i++)
        if (FAMILIES[scenario.kinds[i]].waits.count)
            return true;
    return false;
}

struct step *collections_draw_wait(const struct key_range *database)
{
    enum cell_kind kind;
    do
        kind = WORLD_PICK(scenario.kinds);
    while (!FAMILIES[kind].waits.count);
    struct step *step = draw_step(pick(FAMILIES[kind].waits), kind, database);
    if (!world_one_in(3))
        step->timeout_ms = 0;
    return step;
}

struct step *collections_draw_feed(const struct step *wait)
{
    static const enum verb feeds[] = {
        [CELL_LIST] = VERB_RPUSH, [CELL_SORTED_SET] = VERB_ZADD, [CELL_STREAM] = VERB_XADD};
    struct step *step = dataset_draw_step(feeds[model_verb_kind(wait->verb)], wait->keys[0]);
    draw_arguments(step);
    return step;
}

void collections_add_reads(struct entry *audit, unsigned key)
{
    for (unsigned i = 0; i < SCENARIO_KINDS; i++) {
        struct verbs reads = FAMILIES[scenario.kinds[i]].audit;
        for (size_t j = 0; j < reads.count && (i == 0 || scenario.kinds[i] != scenario.kinds[0]); j++)
            history_add_step(audit, dataset_read_step(reads.each[j], key));
    }
}
