#include <stdlib.h>

#include "base/text.h"
#include "config/config.h"
#include "config/named_layouts.h"
#include "machine/machine_json.h"
#include "unit_test.h"

#define SETTINGS_OF(...) ((const char *const[]){__VA_ARGS__, NULL})

static struct machine machine_with(unsigned cpus)
{
    struct machine machine = {.memory_bytes = 8 * GIB};
    machine_pretend(&machine, cpus);
    return machine;
}

static struct config build(struct machine machine, const char *const *assignments)
{
    struct config config;
    struct failure failure;
    if (!config_build(&config, assignments, &machine, &failure))
        fail_msg("%s", failure.message);
    return config;
}

static struct config plan(unsigned cpus, const char *thread_config)
{
    char *assignment = text_format("ThreadConfig=%s", thread_config);
    struct config config = build(machine_with(cpus), SETTINGS_OF(assignment));
    free(assignment);
    return config;
}

/* Each thread as NAME@CPUS+BLOCK+..., with the blocks beside its own. Frees the config. */
static void assert_threads(struct config config, const char *expected)
{
    struct buffer text = {0};
    for (size_t i = 0; i < config.layout.thread_count; i++) {
        const struct thread_plan *thread = &config.layout.threads[i];
        buffer_printf(&text, "%s%s%s%s", i ? " " : "", thread->name, thread->is_pinned ? "@" : "",
                      cpu_list_format(&thread->cpus).text);
        for (enum block_type type = 0; type < BLOCK_TYPE_COUNT; type++) {
            if (type != thread->type && thread_plan_runs(thread, type))
                buffer_printf(&text, "+%s", block_type_name(type));
        }
    }
    assert_string_equal((const char *)text.data, expected);
    buffer_free(&text);
    config_free(&config);
}

static void named_layouts_are_pinned_when_each_thread_has_a_cpu(void **state)
{
    (void)state;
    assert_threads(plan(1, "single"), "recv-0@0+tc+ldm+send+main");
    assert_threads(plan(2, " Two-Stage "), "recv-0@0+send main-0@1+tc+ldm");
    assert_threads(plan(2, "three-stage"), "recv-0+send+main tc-0 ldm-0");
    assert_threads(plan(4, "four-stage"), "recv-0@0+main tc-0@1 ldm-0@2 send-0@3");
    assert_threads(plan(8, "wide"), "recv-0@0+send+main recv-1@1+send tc-0@2 tc-1@3 ldm-0@4 ldm-1@5");
    assert_threads(plan(4, "query"), "recv-0+send+main tc-0 ldm-0 query-0 query-1");
}

static void pinning_takes_whole_cores_first_and_never_under_a_quota(void **state)
{
    (void)state;
    struct machine machine = machine_with(4);
    machine.places[1].core = 0;
    machine.places[3].core = 2;
    assert_threads(build(machine, SETTINGS_OF("ThreadConfig=two-stage")), "recv-0@0+send main-0@2+tc+ldm");

    machine = machine_with(64);
    machine.usable_cpus = 2;
    machine.has_cpu_quota = true;
    assert_threads(build(machine, SETTINGS_OF("Port=0")), "recv-0+tc+ldm+send+main");
}

static void blocks_without_a_thread_go_where_ndb_puts_them(void **state)
{
    (void)state;
    assert_threads(plan(1, "recv"), "recv-0+send ldm-0 main-0+tc");
    assert_threads(plan(1, "recv={count=1},ldm={count=0},main={count=0},rep={count=0}"),
                   "recv-0+tc+ldm+send+main");
    assert_threads(plan(1, "recv={count=2},ldm={count=0},main={count=0}"),
                   "recv-0+tc+ldm+send+main recv-1+tc+ldm+send");
    assert_threads(plan(1, "tc={count=2},ldm={count=0}"), "recv-0+send tc-0+ldm tc-1+ldm main-0");
    assert_threads(plan(1, "rep,idxbld={},recover={count=4}"), "recv-0+send ldm-0 main-0+tc");
}

static void entries_add_up_and_bind_the_lowest_cpus_first(void **state)
{
    (void)state;
    assert_threads(plan(8, " LDM = { cpubind = 6,3 - 2,999, Count = 0x3 } ,\n ldm={cpuset=1,0,count=02},ldm"),
                   "recv-0+send ldm-0@2 ldm-1@3 ldm-2@6 ldm-3@0-1 ldm-4@0-1 ldm-5 main-0+tc");
}

static void attributes_win_over_the_settings_that_are_their_defaults(void **state)
{
    (void)state;
    struct config config =
        build(machine_with(8),
              SETTINGS_OF("RealtimeScheduler=yes", "SchedulerSpinTimer=40",
                          "ThreadConfig=recv={nosend=1},tc={thread_prio=10,spintime=99999},ldm={realtime=0,"
                          "spintime=0},io={cpubind_exclusive=7},watchdog={thread_prio=0}"));
    const struct thread_plan *recv = &config.layout.threads[0], *tc = recv + 1, *ldm = recv + 2;
    assert_true(recv->nosend && recv->is_realtime && !recv->has_nice && recv->spin_us == 40);
    assert_true(!tc->is_realtime && tc->has_nice && tc->nice == -20 && tc->spin_us == 9000);
    assert_true(!ldm->is_realtime && ldm->spin_us == 0);
    assert_string_equal(cpu_list_format(&config.layout.io.cpus).text, "7");
    assert_int_equal(config.layout.watchdog.nice, 19);
    assert_int_equal(config.notices.count, 2);
    config_free(&config);
}

static void the_spin_method_chooses_between_fixed_and_adaptive(void **state)
{
    (void)state;
    static const struct {
        const char *method, *timer;
        int spin_us;
        unsigned adaptive_max;
    } cases[] = {
        {"SpinMethod=auto", "SchedulerSpinTimer=adaptive", SPIN_ADAPTIVE, 100},
        {"SpinMethod=StaticSpinning", "SchedulerSpinTimer=adaptive", 0, 0},
        {"SpinMethod=StaticSpinning", "SchedulerSpinTimer=30", 30, 0},
        {"SpinMethod=DatabaseMachineSpinning", "SchedulerSpinTimer=30", SPIN_ADAPTIVE, 500},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct config config = build(machine_with(1), SETTINGS_OF(cases[i].method, cases[i].timer));
        assert_int_equal(config.layout.threads[0].spin_us, cases[i].spin_us);
        assert_int_equal(config.layout.threads[0].adaptive_spin_us_max, cases[i].adaptive_max);
        config_free(&config);
    }
}

static void assert_sharing(struct config config, const char *expected)
{
    assert_int_equal(config.layout.thread_count, strlen(expected));
    for (size_t i = 0; i < config.layout.thread_count; i++)
        assert_int_equal(config.layout.threads[i].shares_cpu, expected[i] == 'y');
    config_free(&config);
}

static void a_thread_knows_whether_it_must_share_its_cpu(void **state)
{
    (void)state;
    assert_sharing(plan(3, "three-stage"), "nnn");
    assert_sharing(plan(2, "three-stage"), "yyy");
    assert_sharing(plan(8, "recv={cpubind=0},ldm={cpubind=0},main"), "yyn");
    assert_sharing(plan(2, "recv={cpubind=0},ldm={cpubind=1},main"), "yyy");
    assert_sharing(plan(8, "recv={cpubind=0},ldm={count=3,cpuset=1-2},main"), "nyyyn");
}

/* 'y' for each thread that may spin. */
static void assert_spinning(struct config config, const char *expected)
{
    assert_int_equal(config.layout.thread_count, strlen(expected));
    for (size_t i = 0; i < config.layout.thread_count; i++)
        assert_int_equal(!config.layout.threads[i].never_spins, expected[i] == 'y');
    config_free(&config);
}

static void at_most_one_thread_stops_spinning_for_io(void **state)
{
    (void)state;
    assert_spinning(plan(3, "recv,ldm,main"), "yyn");
    assert_spinning(plan(4, "recv,ldm,main"), "yyy");
    assert_spinning(plan(8, ""), "yyyyyyy");
    assert_spinning(build(machine_with(3), SETTINGS_OF("ThreadConfig=recv,ldm,main", "Durability=none")),
                    "yyy");
    assert_spinning(plan(1, "single"), "n");
    assert_spinning(plan(2, "single"), "y");
    assert_spinning(plan(2, "main={count=0},recv={cpubind=0},ldm={cpubind=1},io={cpubind=0}"), "ny");
    assert_spinning(plan(8, "recv={cpubind=0},ldm={cpubind=1},main,io={cpubind=1}"), "yny");
    assert_spinning(plan(8, "recv,ldm,main,io={cpubind=0}"), "yyy");
    assert_spinning(plan(2, "main={count=0},recv={spintime=50},ldm"), "yn");
    assert_spinning(plan(3, "recv={cpubind=0},ldm={count=2,cpuset=1},main={cpubind=2}"), "ynny");
}

static void a_send_block_lives_on_a_thread_that_may_send(void **state)
{
    (void)state;
    assert_threads(plan(1, "main={count=0},recv={nosend=1},tc,ldm"), "recv-0+main tc-0+send ldm-0");
    assert_threads(plan(1, "main={count=0},recv={count=3,nosend=1},tc={nosend=1},ldm"),
                   "recv-0+main recv-1 recv-2 tc-0 ldm-0+send");
}

static void isolated_cpus_are_used_only_when_they_are_named(void **state)
{
    (void)state;
    struct machine machine = machine_with(2);
    for (int cpu = 2; cpu < 6; cpu++)
        CPU_SET(cpu, &machine.other_cpus);
    assert_threads(build(machine, SETTINGS_OF("ThreadConfig=three-stage")), "recv-0+send+main tc-0 ldm-0");
    assert_threads(build(machine, SETTINGS_OF("ThreadConfig=ldm={cpubind=5}")),
                   "recv-0+send ldm-0@5 main-0+tc");
    assert_threads(build(machine, SETTINGS_OF("LockExecuteThreadToCPU=2-5")),
                   "recv-0@2+tc+ldm+send+main recv-1@3+tc+ldm+send recv-2@4+tc+ldm+send");
}

static void each_fault_is_refused_with_its_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"lmd", "did you mean ldm?"},
        {"tree-stage", "did you mean three-stage?"},
        {"single,tc", "must stand alone"},
        {"ldm={cpubnd=1}", "did you mean cpubind?"},
        {"ldm={count=1,COUNT=1}", "twice"},
        {"ldm{count=1}", "write ldm={...}"},
        {"ldm=2", "opening brace"},
        {"ldm={count=2", "closing brace"},
        {"ldm={count=}", "value of count is missing"},
        {"ldm={count}", "'=' is missing"},
        {"ldm={count=1,}", "attribute is missing"},
        {"ldm,", "nothing follows the comma"},
        {"ldm,,tc", "starts with a thread type"},
        {"ldm;tc", "only a comma"},
        {"ldm={}tc", "only a comma"},
        {"ldm={count=1 nosend=1}", "put ','"},
        {"ldm={count=-1}", "negative"},
        {"ldm={count=08}", "octal"},
        {"ldm={spintime=4294967296}", "too large"},
        {"ldm={count=4294967295},ldm={count=2}", "the most is 1024"},
        {"ldm={cpubind=}", "CPU number is missing"},
        {"ldm={cpuset=1,,2}", "CPU number is missing"},
        {"ldm={cpubind=0,cpuset=1}", "only one of"},
        {"ldm={count=2,cpubind=1,1}", "lists only 1"},
        {"ldm={cpubind=8}", "ldm is bound to CPU 8, but this process may use only CPUs 0-1"},
        {"watchdog={cpuset=0-2}", "watchdog is bound to CPU 2"},
        {"ldm={thread_prio=11}", "0 to 10"},
        {"ldm={thread_prio=5,realtime=1}", "exclude each other"},
        {"send={nosend=0}", "not allowed on send"},
        {"io={spintime=0}", "not allowed on io"},
        {"idxbld={realtime=0}", "not allowed on idxbld"},
        {"recv={count=0}", "needs that thread"},
        {"io={count=0}", "needs that thread"},
        {"main,main", "the most is 1"},
        {"rep={count=2}", "the most is 1"},
        {"recv={nosend=1},ldm={nosend=1},main={count=0}", "every thread has nosend"},
        {"ldm={count=5}", "PartitionsPerNode is 4"},
    };
    struct config config = plan(2, "single");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct layout layout;
        struct failure failure = {"accepted"};
        if (layout_plan(&layout, cases[i][0], &config.settings, &config.machine, &failure) ||
            !strstr(failure.message, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], failure.message);
    }
    config_free(&config);
}

static void the_automatic_layout_fits_any_number_of_cpus(void **state)
{
    (void)state;
    for (unsigned cpus = 1; cpus <= CPU_LIST_CPUS_MAX; cpus += cpus < 130 || cpus > 1000 ? 1 : 37) {
        struct config config = plan(cpus, "");
        assert_in_range(config.layout.thread_count, cpus < 4 ? 1 : cpus / 2, cpus < 4 ? 1 : cpus);
        for (size_t i = 0; i < config.layout.thread_count; i++)
            assert_true(config.layout.threads[i].is_pinned && !config.layout.threads[i].shares_cpu);
        assert_in_range(config.settings.partitions_per_node, MAX(4, cpus / 2), PARTITIONS_MAX);
        assert_int_equal(config.settings.partitions_per_node % layout_count(&config.layout, BLOCK_LDM), 0);
        config_free(&config);
    }
}

static void ndbs_other_thread_settings_give_layouts_too(void **state)
{
    (void)state;
    assert_threads(build(machine_with(2), SETTINGS_OF("MaxNoOfExecutionThreads=5")),
                   "recv-0+send ldm-0 ldm-1 main-0+tc");
    assert_threads(
        build(machine_with(2), SETTINGS_OF("MaxNoOfExecutionThreads=5", "AutomaticThreadConfig=1")),
        "recv-0@0+tc+ldm+send+main");
    assert_threads(build(machine_with(64), SETTINGS_OF("NumCPUs=2")), "recv-0+tc+ldm+send+main");
    assert_threads(
        build(machine_with(8), SETTINGS_OF("ThreadConfig=tc={cpubind=4}", "LockExecuteThreadToCPU=3-6")),
        "recv-0@6+send tc-0@4 ldm-0@5 main-0@3");
    assert_threads(build(machine_with(8), SETTINGS_OF("ThreadConfig=ldm", "LockExecuteThreadToCPU=3-4")),
                   "recv-0@3+send ldm-0@4 main-0@3+tc");

    struct config config;
    struct machine machine = machine_with(8);
    struct failure failure;
    assert_false(config_build(&config, SETTINGS_OF("ThreadConfig=tc", "LockExecuteThreadToCPU=3-4"), &machine,
                              &failure));
    assert_non_null(strstr(failure.message, "only 2 free"));
}

static void the_spelled_out_string_gives_the_same_threads(void **state)
{
    (void)state;
    for (size_t i = 0; i < NAMED_LAYOUT_COUNT; i++) {
        struct config named = plan(8, NAMED_LAYOUTS[i].name), spelled = plan(8, named.layout.thread_config);
        assert_int_equal(named.layout.thread_count, spelled.layout.thread_count);
        for (size_t t = 0; t < named.layout.thread_count; t++) {
            const struct thread_plan *a = &named.layout.threads[t], *b = &spelled.layout.threads[t];
            assert_true(a->blocks == b->blocks && a->nosend == b->nosend && CPU_EQUAL(&a->cpus, &b->cpus));
        }
        config_free(&named);
        config_free(&spelled);
    }
}

static unsigned count_on_numa_node(const struct layout *layout, enum block_type type, int numa_node)
{
    unsigned count = 0;
    for (size_t i = 0; i < layout->thread_count; i++)
        count += layout->threads[i].type == type && layout->threads[i].numa_node == numa_node;
    return count;
}

static void assert_follows_machine(struct machine machine, unsigned numa_nodes)
{
    struct config config = build(machine, SETTINGS_OF("ThreadConfig=automatic"));
    const struct layout *layout = &config.layout;
    cpu_set_t taken = layout->io.cpus, ldm_cores = {0};
    assert_int_equal(CPU_COUNT(&taken), 1);
    for (const struct thread_plan *thread = layout->threads; thread < layout->threads + layout->thread_count;
         thread++) {
        CPU_OR(&taken, &taken, &thread->cpus);
        if (thread->type == BLOCK_LDM)
            CPU_SET(machine.places[cpu_list_next(&thread->cpus, 0)].core, &ldm_cores);
    }
    assert_int_equal(CPU_COUNT(&taken), layout->thread_count + 1);
    assert_int_equal(CPU_COUNT(&ldm_cores),
                     MIN(layout_count(layout, BLOCK_LDM), machine_count_cores(&machine)));
    assert_int_equal(layout_count(layout, BLOCK_LOG), machine.usable_cpus >= 16);
    for (enum block_type type = 0; type < BLOCK_MAIN; type++)
        for (int node = 1; node < (int)numa_nodes; node++)
            assert_int_equal(count_on_numa_node(layout, type, node), count_on_numa_node(layout, type, 0));
    config_free(&config);
}

static void the_automatic_layout_gives_each_numa_node_its_share_and_each_ldm_its_core(void **state)
{
    (void)state;
    static const unsigned CORES[] = {5, 8, 11, 28};
    struct machine machine = machine_with(1);
    for (unsigned sockets = 2; sockets <= 4; sockets++) {
        for (size_t i = 0; i < COUNT_OF(CORES); i++) {
            for (unsigned threads = 1; threads <= 4; threads *= 2) {
                machine_pretend_topology(&machine, (struct topology){sockets, CORES[i], threads});
                assert_follows_machine(machine, sockets);
            }
        }
    }

    /* Siblings side by side, and the NUMA nodes in turns. */
    machine = machine_with(48);
    for (int cpu = 0; cpu < 48; cpu++) {
        machine.places[cpu].core = (int16_t)(cpu / 2 * 2);
        machine.places[cpu].numa_node = (int16_t)(cpu / 2 % 2);
    }
    assert_follows_machine(machine, 2);
}

static void durability_adds_only_helpers_to_the_automatic_layout(void **state)
{
    (void)state;
    struct config durable = plan(32, "automatic"),
                  plain = build(machine_with(32), SETTINGS_OF("Durability=none"));
    assert_int_equal(plain.layout.thread_count, durable.layout.thread_count - 1);
    for (size_t i = 0; i < plain.layout.thread_count; i++)
        assert_true(thread_plan_is_placed_like(&plain.layout.threads[i], &durable.layout.threads[i]));
    assert_int_equal(plain.notices.count + durable.notices.count, 0);
    config_free(&durable);
    config_free(&plain);
}

static void a_machine_comes_back_from_its_json(void **state)
{
    (void)state;
    struct machine machine = machine_with(1), copy;
    machine_pretend_topology(&machine, (struct topology){2, 3, 2});
    json_t *json = machine_to_json(&machine);
    assert_true(machine_from_json(&copy, json));
    assert_true(CPU_EQUAL(&copy.cpus, &machine.cpus) && copy.usable_cpus == 12 && !copy.has_cpu_quota);
    assert_memory_equal(copy.places, machine.places, sizeof machine.places);
    assert_false(machine_from_json(&copy, NULL));
    json_decref(json);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(named_layouts_are_pinned_when_each_thread_has_a_cpu),
        cmocka_unit_test(pinning_takes_whole_cores_first_and_never_under_a_quota),
        cmocka_unit_test(blocks_without_a_thread_go_where_ndb_puts_them),
        cmocka_unit_test(entries_add_up_and_bind_the_lowest_cpus_first),
        cmocka_unit_test(attributes_win_over_the_settings_that_are_their_defaults),
        cmocka_unit_test(the_spin_method_chooses_between_fixed_and_adaptive),
        cmocka_unit_test(a_thread_knows_whether_it_must_share_its_cpu),
        cmocka_unit_test(at_most_one_thread_stops_spinning_for_io),
        cmocka_unit_test(a_send_block_lives_on_a_thread_that_may_send),
        cmocka_unit_test(isolated_cpus_are_used_only_when_they_are_named),
        cmocka_unit_test(each_fault_is_refused_with_its_cause),
        cmocka_unit_test(the_automatic_layout_fits_any_number_of_cpus),
        cmocka_unit_test(ndbs_other_thread_settings_give_layouts_too),
        cmocka_unit_test(the_spelled_out_string_gives_the_same_threads),
        cmocka_unit_test(the_automatic_layout_gives_each_numa_node_its_share_and_each_ldm_its_core),
        cmocka_unit_test(durability_adds_only_helpers_to_the_automatic_layout),
        cmocka_unit_test(a_machine_comes_back_from_its_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
