#include "resp_collections.h"

#include <stdlib.h>

#include "resp.h"

static struct value take_name(struct bytes *reply)
{
    return value_read(resp_take_bulk(reply));
}

static void expect_array(struct bytes *reply, int64_t count)
{
    int64_t found = resp_take_header(reply, '*');
    if (found != count)
        world_fail("a reply has an array of %d, not %d", (int)found, (int)count);
}

static uint32_t take_id(struct bytes *reply)
{
    struct bytes id = resp_take_bulk(reply);
    if (id.length < strlen("0-0") || memcmp(id.data, "0-", strlen("0-")) != 0)
        world_fail("nobody added the id %.*s", (int)id.length, (const char *)id.data);
    return (uint32_t)strtoul((const char *)id.data + strlen("0-"), NULL, 10);
}

static struct element take_bare(struct bytes *reply)
{
    return (struct element){.name = take_name(reply)};
}

static struct element take_scored(struct bytes *reply)
{
    struct value name = take_name(reply);
    return (struct element){name, take_name(reply).number};
}

static struct element take_entry(struct bytes *reply)
{
    expect_array(reply, 2);
    uint32_t id = take_id(reply);
    expect_array(reply, 2);
    resp_skip(reply);
    return (struct element){take_name(reply), id};
}

/* Its consumer, idle time and count of deliveries are not modelled. */
static struct element take_pending(struct bytes *reply)
{
    struct bytes entry = *reply;
    resp_skip(reply);
    expect_array(&entry, 4);
    return (struct element){.number = take_id(&entry)};
}

static struct outcome take_sequence(struct bytes *reply, int64_t count,
                                    struct element (*take)(struct bytes *))
{
    struct draft *draft = draft_begin(NULL);
    while (draft->count < count)
        draft_insert(draft, draft->count, take(reply));
    return (struct outcome){.contents = draft_finish(draft)};
}

static struct outcome take_array(struct bytes *reply, struct element (*take)(struct bytes *))
{
    return take_sequence(reply, resp_take_header(reply, '*'), take);
}

static void add_member(struct draft *members, struct element member)
{
    if (!draft_put_member(members, member))
        world_fail("a reply has the member %u twice", member.name.number);
}

static struct outcome take_set(struct bytes *reply)
{
    struct draft *members = draft_begin(NULL);
    for (int64_t left = resp_take_header(reply, '*'); left > 0; left--)
        add_member(members, take_bare(reply));
    return (struct outcome){.contents = draft_finish(members)};
}

static struct outcome take_sorted_set(struct bytes *reply)
{
    struct draft *members = draft_begin(NULL);
    struct element last = {0};
    for (int64_t left = resp_take_header(reply, '*'); left > 0; left -= 2) {
        struct element member = take_scored(reply);
        if (member.number == last.number ? member.name.number < last.name.number
                                         : member.number < last.number)
            world_fail("a sorted set has %u before %u", last.name.number, member.name.number);
        add_member(members, last = member);
    }
    return (struct outcome){.contents = draft_finish(members)};
}

/* The first fields have one digit for a name. */
static struct outcome take_hash(struct bytes *reply)
{
    struct outcome outcome = {0};
    struct draft *members = draft_begin(NULL);
    for (int64_t left = resp_take_header(reply, '*'); left > 0; left -= 2) {
        struct bytes name = resp_take_bulk(reply);
        struct value value = take_name(reply);
        if (name.length == 1 && name.data[0] >= '0' && name.data[0] < '0' + HASH_FIELDS)
            outcome.values[name.data[0] - '0'] = value;
        else
            add_member(members, (struct element){value_read(name), value.number});
    }
    outcome.contents = draft_finish(members);
    return outcome;
}

/* Takes the start of an array that names one of the step's keys first, and returns which. */
static unsigned take_key(struct bytes *reply, const struct step *step, int64_t count)
{
    expect_array(reply, count);
    return resp_find_key(step->keys, step->key_count, resp_take_bulk(reply));
}

static struct outcome take_popped(struct bytes *reply, const struct step *step)
{
    bool has_score = step->verb == VERB_BZPOPMIN;
    unsigned index = take_key(reply, step, 2 + has_score);
    struct outcome outcome = take_sequence(reply, 1, has_score ? take_scored : take_bare);
    outcome.number = index;
    return outcome;
}

static struct outcome take_read_entries(struct bytes *reply, const struct step *step)
{
    expect_array(reply, 1);
    unsigned index = take_key(reply, step, 2);
    struct outcome outcome = take_array(reply, take_entry);
    outcome.number = index;
    return outcome;
}

static uint32_t take_id_from_map(struct bytes *reply, const char *name)
{
    struct bytes map = *reply;
    resp_skip(reply);
    resp_take_header(&map, '*');
    while (!bytes_equal(resp_take_bulk(&map), bytes_of_string(name)))
        resp_skip(&map);
    return take_id(&map);
}

struct outcome resp_collections_take(struct bytes *reply, const struct step *step)
{
    switch (step->verb) {
    case VERB_HGETALL:
        return take_hash(reply);
    case VERB_LMOVE:
    case VERB_BLMOVE:
        return take_sequence(reply, 1, take_bare);
    case VERB_BLPOP:
    case VERB_BZPOPMIN:
        return take_popped(reply, step);
    case VERB_SMEMBERS:
        return take_set(reply);
    case VERB_ZINCRBY:
        return (struct outcome){.number = take_name(reply).number};
    case VERB_ZPOPMIN:
    case VERB_ZRANGE:
        return take_sorted_set(reply);
    case VERB_XADD:
        return (struct outcome){.number = take_id(reply)};
    case VERB_XRANGE:
        return take_array(reply, take_entry);
    case VERB_XREAD:
    case VERB_XREADGROUP:
        return take_read_entries(reply, step);
    case VERB_XPENDING:
        return take_array(reply, take_pending);
    case VERB_XINFO_STREAM:
        return (struct outcome){.number = take_id_from_map(reply, "last-generated-id")};
    case VERB_XINFO_GROUPS:
        return (struct outcome){
            .number = resp_take_header(reply, '*') ? take_id_from_map(reply, "last-delivered-id") + 1 : 0};
    default:
        return take_array(reply, take_bare);
    }
}
