#include "scenario.h"

#include <stdio.h>
#include <sys/param.h>

#include "world.h"

#define PLENTY_BYTES GIB

#define RUN_BYTES_MAX (48 * KIB)

enum {
    CPUS = 16,
    MS_PER_HOUR = 3600000,
    FEW_MEMBERS = 8,
    LARGE_ELEMENT_BYTES = 300,
    ELEMENT_PADDING_MAX = 5000
};

struct scenario scenario;

static const struct layout_choice {
    const char *text;
    unsigned ldms;
} LAYOUTS[] = {
    {"single", 1},
    {"two-stage", 1},
    {"three-stage", 1},
    {"four-stage", 1},
    {"unbatched", 1},
    {"query", 1},
    {"wide", 2},
    {"recv={count=1},ldm={count=2},query={count=1}", 2},
    {"recv={count=2},tc={count=2},ldm={count=2},query={count=2},send={count=2},main={count=1}", 2},
    {"recv={count=1},tc={count=2},ldm={count=3}", 3},
    {"recv={count=1},tc={count=1},ldm={count=2},log", 2},
    {"recv={count=2},tc={count=1},ldm={count=3},query={count=1},send={count=1}", 3},
    {"recv={count=1},ldm={count=4}", 4},
    {"recv={count=3},tc={count=3},ldm={count=4},query={count=2},send={count=1}", 4},
};

const char *scenario_layout(unsigned partition_count)
{
    for (;;) {
        struct layout_choice layout = WORLD_PICK(LAYOUTS);
        if (layout.ldms >= scenario.ldms_min && layout.ldms <= partition_count)
            return layout.text;
    }
}

/* In one seed of `rarity`, odds of up to `most`. */
static unsigned sometimes(unsigned rarity, unsigned least, unsigned most)
{
    return world_one_in(rarity) ? least + (unsigned)world_scale(most - least) : 0;
}

static void draw_settings(void)
{
    static const enum durability durabilities[] = {DURABILITY_NONE, DURABILITY_EPOCH, DURABILITY_COMMIT,
                                                   DURABILITY_COMMIT};
    scenario.durability = WORLD_PICK(durabilities);
    scenario.deadlock_timeout_ms = scenario.role_weights[ROLE_TRANSACTION] && !world_one_in(4) ? 50 : 1200;
    scenario.inactive_timeout_ms = sometimes(3, 10, 200);
    scenario.epoch_interval_ms = 20 + (unsigned)world_scale(200);
    scenario.data_memory = world_one_in(8) ? MIB : PLENTY_BYTES;
    scenario.client_buffer_memory = world_one_in(12) ? MIB + 8 * scenario.padding_max : PLENTY_BYTES;
    scenario.client_output_limit = world_one_in(12) ? 16 * KIB + 10 * scenario.padding_max : PLENTY_BYTES;
    scenario.redo_log_size = world_one_in(8) ? 16 * MIB : MIB;
}

static void draw_load(void)
{
    static const unsigned usual_weights[ROLE_COUNT] = {
        [ROLE_SINGLE] = 30, [ROLE_TRANSACTION] = 20, [ROLE_SCAN] = 4, [ROLE_COMMAND] = 40,
        [ROLE_MULTI] = 12,  [ROLE_PIPELINE] = 4,     [ROLE_BULK] = 1, [ROLE_SCHEMA] = 2,
        [ROLE_RESHAPE] = 1, [ROLE_CHECKPOINT] = 1};
    static const unsigned paddings[] = {0, 40, 40, 300, 300, 300, 5000, 5000, 20000, 60000};
    for (int role = 0; role < ROLE_COUNT; role++)
        scenario.role_weights[role] = world_one_in(3) ? 0 : usual_weights[role];
    scenario.role_weights[world_one_in(2) ? ROLE_SINGLE : ROLE_COMMAND] += 2;
    scenario.role_weights[world_below(ROLE_COUNT)] += 10;
    scenario.clients = (unsigned)world_between(2, 7);
    for (unsigned i = 0; i < scenario.clients; i++)
        scenario.resp_clients += world_one_in(2);
    scenario.actions = (unsigned)world_between(30, 250);
    scenario.hot_keys = (unsigned)world_between(2, 9);
    scenario.cold_keys = world_one_in(30) ? 600 : sometimes(2, 4, 300);
    scenario.many_keys_odds = 3;
    scenario.ldms_min = 1;
    scenario.padding_max = WORLD_PICK(paddings);
    scenario.pause_ns_max = world_one_in(2) ? 20 * NS_PER_US : 100 * NS_PER_MS;
    scenario.has_onlooker = world_one_in(2);
    scenario.has_tables = world_one_in(2);
    scenario.has_registry = world_one_in(6);
    scenario.has_deadlines = world_one_in(2);
    scenario.has_flushes = world_one_in(4);
    scenario.has_tags = world_one_in(3);
    scenario.has_transactions_on_kv = !scenario.has_tables || !world_one_in(4);
}

/* Several connections pipeline commands on overlapping keys of several ldms. In half of these scenarios
 * native transactions lock the same keys, and in the others no command ever meets a lock. */
static void favour_pipelines(void)
{
    scenario.ldms_min = 2;
    scenario.resp_clients = (unsigned)world_between(2, 4);
    scenario.role_weights[ROLE_PIPELINE] = 40;
    scenario.many_keys_odds = 2;
    if (scenario.padding_max > KIB && !world_one_in(4))
        scenario.padding_max = 40;
    scenario.has_onlooker = !world_one_in(4);
    scenario.has_transactions_on_kv = world_one_in(2);
    if (scenario.has_transactions_on_kv)
        scenario.role_weights[ROLE_TRANSACTION] = 40;
    scenario.clients = scenario.resp_clients + (unsigned)world_between(scenario.has_transactions_on_kv, 2);
}

static void draw_faults(void)
{
    scenario.starts = (unsigned)world_between(1, 3);
    scenario.allocation_failure_odds = sometimes(4, 10, 500);
    scenario.preemption_odds = sometimes(2, 2, 50);
    scenario.lock_stall_odds = sometimes(2, 2, 8);
    scenario.lock_stall_ns_max = 500 * NS_PER_US;
    scenario.vanishing_odds = sometimes(2, 10, 200);
    scenario.split_odds = sometimes(2, 1, 10);
    scenario.socket_bytes = world_one_in(2) ? 16 + scenario.padding_max / 8 + world_scale(4 * KIB) : MIB;
    scenario.compaction_odds = sometimes(8, 1, 8);
    scenario.disk_error_odds = sometimes(8, 10, 300);
    scenario.fills_disk = scenario.durability != DURABILITY_NONE && world_one_in(6);
}

/* Transactions commit on several ldms, which often stall, and their tables are dropped under them. */
static void favour_drops(void)
{
    scenario.ldms_min = 2;
    scenario.resp_clients = 0;
    scenario.role_weights[ROLE_TRANSACTION] = 60;
    scenario.role_weights[ROLE_SCHEMA] = 4;
    scenario.has_tables = scenario.has_onlooker = scenario.has_dropper = true;
    scenario.durability = DURABILITY_COMMIT;
    scenario.deadlock_timeout_ms = 50;
    scenario.lock_stall_odds = 2;
    scenario.lock_stall_ns_max = 3 * NS_PER_MS;
    scenario.starts = 3;
}

/* RESP clients work on one or two kinds of collection, which checkpoints and reshapes often meet. Whole
 * collections are read, so their replies need room. */
static void favour_collections(void)
{
    static const enum cell_kind kinds[] = {CELL_HASH, CELL_LIST, CELL_STREAM, CELL_SET, CELL_SORTED_SET};
    static const unsigned member_paddings[] = {0, 20, 100, 300, 1500};
    for (unsigned i = 0; i < SCENARIO_KINDS; i++)
        scenario.kinds[i] = i > 0 && world_one_in(2) ? scenario.kinds[0] : WORLD_PICK(kinds);
    scenario.collection_keys = (unsigned)world_between(1, 3);
    scenario.member_padding_max = WORLD_PICK(member_paddings);
    scenario.members = world_one_in(4) ? FEW_MEMBERS : MEMBERS_MAX;
    scenario.padding_max = MIN(scenario.padding_max, ELEMENT_PADDING_MAX);
    scenario.run_max = MIN(scenario.members / 2,
                           RUN_BYTES_MAX / (1 + MAX(scenario.padding_max, scenario.member_padding_max)));
    scenario.waiters = world_one_in(3);
    scenario.has_copies = world_one_in(2);
    scenario.has_swaps = world_one_in(3);
    scenario.compaction_odds = sometimes(2, 1, 8);
    scenario.hot_keys = MIN(scenario.hot_keys, 4);
    scenario.cold_keys = MIN(scenario.cold_keys, SCENARIO_SWAPPED_COLD_KEYS_MAX);
    scenario.resp_clients = MAX(scenario.resp_clients, 2);
    scenario.clients = MAX(scenario.clients, scenario.resp_clients + 1);
    scenario.role_weights[ROLE_CHECKPOINT] = world_one_in(4) ? 0 : 12;
    scenario.role_weights[ROLE_RESHAPE] = world_one_in(2) ? 0 : 6;
    scenario.client_buffer_memory = scenario.client_output_limit = PLENTY_BYTES;
}

/* Collections stay short, and several clients wait for their elements. */
static void favour_queues(void)
{
    static const enum cell_kind kinds[] = {CELL_LIST, CELL_LIST, CELL_SORTED_SET, CELL_STREAM};
    scenario.kinds[0] = scenario.kinds[1] = WORLD_PICK(kinds);
    scenario.collection_keys = (unsigned)world_between(1, 2);
    scenario.members = FEW_MEMBERS;
    scenario.run_max = 3;
    scenario.waiters = (unsigned)world_between(2, 3);
}

static void draw_scripts_and_pushes(void)
{
    scenario.has_scripts = world_one_in(4);
    scenario.listeners = world_one_in(4) ? (unsigned)world_between(1, 2) : 0;
    scenario.has_events = world_one_in(4);
}

static bool is_short_of_buffers(void)
{
    return scenario.allocation_failure_odds || scenario.client_buffer_memory < PLENTY_BYTES ||
           scenario.client_output_limit < PLENTY_BYTES;
}

/* If a SELECT could be refused, nobody would know the database of the commands that are pipelined behind it.
 */
static void draw_databases(void)
{
    scenario.databases = is_short_of_buffers() ? 1 : (unsigned)world_between(1, SCENARIO_DATABASES_MAX);
}

void scenario_draw(void)
{
    draw_load();
    uint64_t theme = world_below(10);
    if (theme < 4)
        favour_pipelines();
    draw_settings();
    draw_faults();
    if (theme == 4)
        favour_drops();
    else if (world_one_in(3))
        favour_collections();
    if (scenario.collection_keys && world_one_in(3))
        favour_queues();
    if (scenario.resp_clients)
        draw_scripts_and_pushes();
    draw_databases();
}

bool scenario_is_short_of_memory(void)
{
    return is_short_of_buffers() || scenario.data_memory < PLENTY_BYTES;
}

bool scenario_may_log_too_much(void)
{
    size_t bytes = (size_t)scenario.padding_max * REQUEST_VALUES_MAX;
    bool has_large_collections =
        scenario.collection_keys && scenario.padding_max + scenario.member_padding_max >= LARGE_ELEMENT_BYTES;
    return has_large_collections || bytes > scenario.redo_log_size / 4;
}

bool scenario_may_lack_room(void)
{
    return scenario_is_short_of_memory() || scenario_may_log_too_much() || scenario.fills_disk;
}

bool scenario_has_locks_on_kv(void)
{
    return scenario.role_weights[ROLE_TRANSACTION] && scenario.has_transactions_on_kv;
}

static void set_text(struct config *config, const char *name, const char *text)
{
    struct failure failure;
    world_narrate("%s=%s", name, text);
    if (!config_set(config, name, text, "the scenario", &failure))
        world_fail("%s", failure.message);
}

static void set_number(struct config *config, const char *name, size_t number)
{
    char text[32];
    snprintf(text, sizeof text, "%zu", number);
    set_text(config, name, text);
}

void scenario_configure(struct config *config)
{
    struct machine machine = {.memory_bytes = 16 * GIB};
    machine_pretend(&machine, CPUS);
    config_begin(config, &machine);

    unsigned partition_count = (unsigned)world_between(scenario.ldms_min, 6);
    set_number(config, "PartitionsPerNode", partition_count);
    set_text(config, "ThreadConfig", scenario_layout(partition_count));
    set_number(config, "SchedulerResponsiveness", world_between(0, 10));
    if (world_one_in(3))
        set_number(config, "MaxBatchSize", world_between(1, 4));
    if (world_one_in(8))
        set_number(config, "MaxSendDelay", world_scale(2000));
    set_text(config, "Durability", settings_find("Durability")->choices[scenario.durability]);
    set_number(config, "TimeBetweenGlobalCheckpoints", scenario.epoch_interval_ms);
    set_number(config, "TransactionDeadlockDetectionTimeout", scenario.deadlock_timeout_ms);
    set_number(config, "TransactionInactiveTimeout", scenario.inactive_timeout_ms);
    set_number(config, "DataMemory", scenario.data_memory);
    set_number(config, "ClientBufferMemory", scenario.client_buffer_memory);
    set_number(config, "ClientOutputLimit", scenario.client_output_limit);
    /* It goes by the real clock. */
    set_number(config, "ScriptTimeLimit", MS_PER_HOUR);
    set_number(config, "RedoLogSize", scenario.redo_log_size);

    struct failure failure;
    if (!config_resolve(config, &failure))
        world_fail("%s", failure.message);
}
