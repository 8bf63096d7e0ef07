#include "dataset.h"

#include <stdio.h>
#include <sys/param.h>

#include "world/scenario.h"

enum { OPEN_ENTRIES_MAX = 7, COLD_ODDS = 6, TABLE_COLD_GROUPS_MAX = 40, COUNTERS = 12 };
enum { NEAR_DEADLINE_MS_MAX = 300, FAR_DEADLINE_MS = 100000000 };

const char *const INDEX_NAMES[INDEX_KIND_COUNT] = {"by_key", "by_counter"};

struct dataset dataset;

static struct group *create_groups(unsigned count, struct table *table)
{
    struct group *groups = world_allocate(count * sizeof *groups);
    for (unsigned i = 0; i < count; i++) {
        history_init(&groups[i], i, table);
        groups[i].has_near_deadlines = !table && scenario.has_deadlines && world_one_in(2);
    }
    return groups;
}

void dataset_init(void)
{
    dataset.group_count = scenario.hot_groups + scenario.cold_groups;
    dataset.groups = create_groups(dataset.group_count, NULL);
    for (unsigned i = 0; i < TABLES_MAX; i++) {
        struct table *table = &dataset.tables[i];
        snprintf(table->name, sizeof table->name, "t%u", i);
        table->is_partitioned_by_group = world_one_in(3);
        table->group_count = scenario.hot_groups + MIN(scenario.cold_groups, TABLE_COLD_GROUPS_MAX);
        table->groups = create_groups(table->group_count, table);
    }
}

bool dataset_has_room(const struct group *group)
{
    return group->open_count < OPEN_ENTRIES_MAX;
}

static struct group *pick_among(struct group *groups, unsigned count)
{
    struct group *group = &groups[world_below(world_one_in(COLD_ODDS) ? count : scenario.hot_groups)];
    return dataset_has_room(group) ? group : NULL;
}

struct group *dataset_pick_kv_group(void)
{
    return pick_among(dataset.groups, dataset.group_count);
}

/* Now and then it is one that has been dropped. */
struct table *dataset_pick_table(void)
{
    unsigned first = (unsigned)world_below(TABLES_MAX);
    for (unsigned i = 0; i < TABLES_MAX; i++) {
        struct table *table = &dataset.tables[(first + i) % TABLES_MAX];
        if (table->id && (table->exists.state != FACT_FALSE || world_one_in(COLD_ODDS)))
            return table;
    }
    return NULL;
}

struct group *dataset_pick_any_group(void)
{
    struct table *table = world_one_in(3) ? NULL : dataset_pick_table();
    return table ? pick_among(table->groups, table->group_count) : dataset_pick_kv_group();
}

struct step *dataset_read_step(enum verb verb, unsigned key)
{
    struct step *step = world_allocate(sizeof *step);
    *step = (struct step){.verb = verb, .key_count = 1, .keys = {key}};
    return step;
}

static unsigned draw_key_count(enum verb verb)
{
    if (verb == VERB_RENAME || verb == VERB_FLUSHALL)
        return verb == VERB_RENAME ? 2 : 0;
    return model_verb_has(verb, VERB_HAS_MANY_KEYS) ? (unsigned)world_between(2, GROUP_KEYS) : 1;
}

static unsigned count_values(const struct step *step)
{
    if (step->verb == VERB_HSET_ALL)
        return HASH_FIELDS;
    return model_verb_has(step->verb, VERB_WRITES) ? step->key_count : 0;
}

struct step *dataset_draw_step(const struct group *group, enum verb verb)
{
    struct step *step = dataset_read_step(verb, (unsigned)world_below(GROUP_KEYS));
    step->key_count = draw_key_count(verb);
    for (unsigned i = 1; i < step->key_count; i++)
        step->keys[i] = world_one_in(8) ? step->keys[0] : (step->keys[0] + i) % GROUP_KEYS;
    for (unsigned i = 0; i < count_values(step); i++)
        step->values[i] = value_invent();
    step->field = (unsigned)world_below(HASH_FIELDS);
    if (group->table)
        step->number = (int64_t)world_below(COUNTERS) - COUNTERS / 2;
    else if (verb == VERB_SET_UNTIL || verb == VERB_EXPIRE)
        step->number = world_unix_ms() + (int64_t)world_scale(NEAR_DEADLINE_MS_MAX) +
                       (group->has_near_deadlines ? 0 : FAR_DEADLINE_MS);
    return step;
}

void dataset_note_scanned(struct group *group, struct step *step, uint64_t moment, int64_t called_ms)
{
    struct entry *entry = history_add(group, 0, ENTRY_IS_SCANNED);
    entry->called = moment;
    entry->called_ms = called_ms;
    step->fate = STEP_ANSWERED;
    history_add_step(entry, step);
    history_end(entry, ENTRY_DONE);
}

void fact_set(struct fact *fact, enum fact_state state)
{
    *fact = (struct fact){state, world_moment()};
}

void fact_expect(const struct fact *fact, bool is_true, uint64_t since, const char *name)
{
    if (fact->since < since && fact->state == (is_true ? FACT_FALSE : FACT_TRUE))
        world_fail("%s %s", name, is_true ? "exists, though it was dropped or never made" : "is gone");
}
