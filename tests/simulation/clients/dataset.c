#include "dataset.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/require.h"

enum { COLD_ODDS = 6, TABLE_COLD_GROUPS_MAX = 40, COUNTERS = 12, TAGS = 3, SAME_KEY_ODDS = 12 };
enum { LAST_DATABASE = 15, OTHER_DATABASE_ODDS = 4 };
enum { NEAR_DEADLINE_MS_MAX = 300, FAR_DEADLINE_MS = 100000000 };

const char *const INDEX_NAMES[INDEX_KIND_COUNT] = {"by_key", "by_counter"};

struct dataset dataset;

static struct key_range add_keys(struct table *table, unsigned hot_count, unsigned count)
{
    struct key_range range = {dataset.key_count, hot_count, count};
    require(dataset.key_count + count <= KEYS_MAX);
    for (unsigned i = 0; i < count; i++)
        dataset.keys[dataset.key_count++] = (struct key){.table = table, .number = i};
    return range;
}

static bool has_database(unsigned number)
{
    for (unsigned key = 0; key < dataset.key_count; key++)
        if (dataset.keys[key].database == number)
            return true;
    return false;
}

static struct key_range add_database(bool is_first)
{
    unsigned number = 0;
    while (has_database(number))
        number = (unsigned)world_between(1, LAST_DATABASE);
    unsigned cold_count =
        is_first ? scenario.cold_keys : MIN(scenario.cold_keys, SCENARIO_SWAPPED_COLD_KEYS_MAX);
    unsigned count = scenario.hot_keys + cold_count + SCENARIO_KINDS * scenario.collection_keys;
    struct key_range range = add_keys(NULL, scenario.hot_keys, count);
    for (unsigned i = 0; i < range.count; i++) {
        struct key *key = &dataset.keys[range.first + i];
        if (!is_first) {
            *key = dataset.keys[i];
        } else {
            key->may_expire = scenario.has_deadlines && world_one_in(2);
            key->tag = scenario.has_tags && !world_one_in(3) ? (unsigned)world_between(1, TAGS) : 0;
        }
        key->database = number;
    }
    return range;
}

void dataset_init(void)
{
    for (unsigned i = 0; i < scenario.databases; i++)
        dataset.databases[i] = add_database(i == 0);
    dataset.kv_key_count = dataset.key_count;
    for (unsigned i = 0; i < TABLES_MAX; i++) {
        struct table *table = &dataset.tables[i];
        snprintf(table->name, sizeof table->name, "t%u", i);
        table->is_partitioned_by_group = world_one_in(3);
        unsigned hot_groups = howmany(scenario.hot_keys, GROUP_ROWS);
        table->group_count = hot_groups + MIN(scenario.cold_keys / GROUP_ROWS, TABLE_COLD_GROUPS_MAX);
        table->rows = add_keys(table, scenario.hot_keys, table->group_count * GROUP_ROWS);
    }
}

unsigned dataset_pick_key(const struct key_range *range)
{
    return range->first + (unsigned)world_below(world_one_in(COLD_ODDS) ? range->count : range->hot_count);
}

struct key_range dataset_collections(const struct key_range *database, enum cell_kind kind)
{
    struct key_range range = {.first = database->first + database->count};
    for (unsigned i = 0; i < SCENARIO_KINDS && scenario.kinds[i] != kind; i++)
        range.first -= scenario.collection_keys;
    for (unsigned i = 0; i < SCENARIO_KINDS; i++)
        range.count += scenario.kinds[i] == kind ? scenario.collection_keys : 0;
    range.first -= range.count;
    range.hot_count = range.count;
    return range;
}

const struct key_range *dataset_pick_database(unsigned selected)
{
    for (unsigned i = 0; i < scenario.databases; i++)
        if (dataset.keys[dataset.databases[i].first].database == selected &&
            !world_one_in(OTHER_DATABASE_ODDS))
            return &dataset.databases[i];
    return &dataset.databases[world_below(scenario.databases)];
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

unsigned dataset_pick_native_key(void)
{
    struct table *table = world_one_in(3) ? NULL : dataset_pick_table();
    return dataset_pick_key(table ? &table->rows : &dataset.databases[0]);
}

struct step *dataset_read_step(enum verb verb, unsigned key)
{
    struct step *step = model_create_step(verb, 1);
    step->keys[0] = key;
    return step;
}

static void draw_arguments(struct step *step)
{
    const struct key *key = &dataset.keys[step->keys[0]];
    for (unsigned i = 0; i < step->value_count; i++)
        step->values[i] = value_invent();
    step->field = (unsigned)world_below(HASH_FIELDS);
    if (key->table)
        step->number = (int64_t)world_below(COUNTERS) - COUNTERS / 2;
    else if (step->verb == VERB_SET_UNTIL || step->verb == VERB_EXPIRE)
        step->number = world_unix_ms() + (int64_t)world_scale(NEAR_DEADLINE_MS_MAX) +
                       (key->may_expire ? 0 : FAR_DEADLINE_MS);
}

struct step *dataset_draw_step(enum verb verb, unsigned key)
{
    struct step *step = dataset_read_step(verb, key);
    draw_arguments(step);
    return step;
}

/* Mostly one that the step doesn't name yet. */
static unsigned pick_another_key(const struct key_range *range, const struct step *step, unsigned count)
{
    for (;;) {
        unsigned key = dataset_pick_key(range);
        bool is_named = false;
        for (unsigned i = 0; i < count; i++)
            is_named |= step->keys[i] == key;
        if (!is_named || world_one_in(SAME_KEY_ODDS))
            return key;
    }
}

/* The key of the same name in another database. There must be one. */
static unsigned pick_namesake(unsigned key)
{
    for (;;) {
        unsigned other = dataset.databases[world_below(scenario.databases)].first + dataset.keys[key].number;
        if (other != key)
            return other;
    }
}

struct step *dataset_draw_command(enum verb verb, const struct key_range *range)
{
    if (!model_verb_has(verb, VERB_HAS_MANY_KEYS))
        return dataset_draw_step(verb, dataset_pick_key(range));
    unsigned least = model_verb_has(verb, VERB_BLOCKS) ? 1 : 2;
    unsigned most = MAX(MIN(world_one_in(4) ? STEP_KEYS_MAX : 3, range->count), least);
    struct step *step = model_create_step(
        verb, model_verb_has(verb, VERB_HAS_TARGET) ? 2 : (unsigned)world_between(least, most));
    for (unsigned i = 0; i < step->key_count; i++)
        step->keys[i] = pick_another_key(range, step, i);
    /* A deadline moves with its value, and a near one must stay among the keys that may expire. */
    if (model_verb_has(verb, VERB_CARRIES) && dataset.keys[step->keys[0]].may_expire &&
        !dataset.keys[step->keys[1]].may_expire) {
        unsigned from = step->keys[0];
        step->keys[0] = step->keys[1];
        step->keys[1] = from;
    }
    if (scenario.databases > 1 && (verb == VERB_MOVE || (verb == VERB_COPY && world_one_in(3))))
        step->keys[1] = pick_namesake(step->keys[verb == VERB_COPY]);
    draw_arguments(step);
    return step;
}

struct step *dataset_draw_swap(const struct key_range *one)
{
    unsigned other_first = pick_namesake(one->first);
    struct step *step = model_create_step(VERB_SWAPDB, 2 * one->count);
    for (unsigned i = 0; i < step->key_count; i++)
        step->keys[i] = (i % 2 ? other_first : one->first) + i / 2;
    return step;
}

struct step *dataset_range_step(enum verb verb, unsigned first, unsigned count)
{
    struct step *step = model_create_step(verb, count);
    for (unsigned i = 0; i < count; i++)
        step->keys[i] = first + i;
    return step;
}

void dataset_note_atomic(const struct entry *entry)
{
    unsigned written = 0;
    for (unsigned i = 0; i < entry->step_count; i++)
        written += model_verb_has(entry->steps[i]->verb, VERB_WRITES) ? entry->steps[i]->key_count : 0;
    if (written > 1)
        dataset.latest_atomic_write = entry;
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
