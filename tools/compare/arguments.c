#include "compare/arguments.h"

#include "bench/load.h"
#include "bench/load_flags.h"
#include "common/glossary.h"
#include "compare/cpu_split.h"
#include "compare/lineup.h"

#include <stdlib.h>
#include <strings.h>

/* Short, so that the default comparison ends within a minute. */
#define FIVE_PHASE_SECONDS 0.3
#define ONE_PHASE_SECONDS 1.0
#define PROBE_SECONDS 0.2

enum { DEFAULT_REQUESTERS = 4, DEFAULT_REQUESTERS_MAX = 32, DEFAULT_PARALLEL = 250, DEFAULT_ROWS = 250000 };

static const char DESCRIPTION[] =
    "Finds out which layout of a node's threads suits this machine. It starts a node for each layout,\n"
    "puts load on it as `baton bench` does, sets the results side by side and recommends one. With\n"
    "--host it gives a running node each layout in turn instead, and puts its own back at the end.\n"
    "\n"
    "A LAYOUT is a name from `batond --help`, a value of the ThreadConfig setting, or a configuration\n"
    "file. With none, it compares single, two-stage, three-stage, four-stage, wide, query, unbatched and\n"
    "automatic. On a larger machine it adds layouts of its own, which are named after their threads:\n"
    "r2-t1-l4 has two recv threads, one tc and four ldm.\n"
    "\n"
    "New nodes keep nothing on disk (Durability=none), unless --set says otherwise. Here the load's\n"
    "defaults are -t 4 -con 4 -p 250 -o 250 --seconds 0.3, with more -t and -con on a larger machine.\n"
    "With -o and no --seconds, each phase makes one pass.\n"
    "\n" GLOSSARY_LAYOUT "\n" LOAD_WORKLOADS_HELP;

static const char EXAMPLES[] = "baton compare\n"
                               "baton compare --p99 500 --html report.html\n"
                               "baton compare --host localhost single automatic\n"
                               "baton compare single three-stage --responsiveness 0,5,10 --repeat 5 --csv\n"
                               "baton compare 'main={count=0},tc,ldm={count=2}' node.conf --workload mixed\n"
                               "baton compare --dry-run --topology 2x16x2\n";

static struct load_options default_load(unsigned client_cpus)
{
    struct load_options load;
    load_options_init(&load);
    /* Two requesters for each of the client's threads: it serves one while the node works for the other. */
    load.requesters = MIN(MAX(2 * client_cpus, DEFAULT_REQUESTERS), DEFAULT_REQUESTERS_MAX);
    load.connections = load.requesters;
    load.parallel = DEFAULT_PARALLEL;
    load.rounds = DEFAULT_ROWS / (DEFAULT_REQUESTERS * DEFAULT_PARALLEL);
    return load;
}

/* For what the defaults depend on, before the flags are parsed. NULL if it is not there. */
static const char *peek_flag(int argc, char **argv, const char *name)
{
    for (int i = 1; i < argc; i++) {
        const char *word = argv[i] + strspn(argv[i], "-");
        size_t length = strcspn(word, "=");
        if (word != argv[i] && length == strlen(name) && strncmp(word, name, length) == 0)
            return word[length] ? word + length + 1 : i + 1 < argc ? argv[i + 1] : "";
    }
    return NULL;
}

static bool has_flag(int argc, char **argv, const char *name)
{
    return peek_flag(argc, argv, name);
}

static unsigned count_client_cpus(struct machine machine, bool is_remote, const char *described)
{
    struct topology topology;
    struct failure ignored;
    if (described && machine_parse_topology(&topology, described, &ignored))
        machine_pretend_topology(&machine, topology);
    return is_remote ? machine.usable_cpus : cpu_split_client_share(&machine);
}

/* The list has the syntax of a CPU list, and is a set like one. */
static bool parse_responsiveness(struct request *request, const char *list, struct failure *failure)
{
    cpu_set_t levels;
    if (!cpu_list_parse(&levels, list, failure) || cpu_list_next(&levels, RESPONSIVENESS_MAX + 1) >= 0)
        return failure_set(failure,
                           "--responsiveness takes levels from 0 to %d, such as 0,5,10 or 3-7, not '%s'",
                           RESPONSIVENESS_MAX, list);
    for (int level = cpu_list_next(&levels, 0); level >= 0; level = cpu_list_next(&levels, level + 1))
        request->responsiveness[request->responsiveness_count++] = level;
    return true;
}

/* The value, if `assignment` is to this setting; else NULL. */
static const char *value_for(const char *assignment, const char *setting)
{
    assignment += strspn(assignment, " \t");
    if (strncasecmp(assignment, setting, strlen(setting)) != 0)
        return NULL;
    assignment += strlen(setting);
    assignment += strspn(assignment, " \t");
    return *assignment == '=' ? assignment + 1 + strspn(assignment + 1, " \t") : NULL;
}

static bool read_assignments(const struct request *request, struct outputs *outputs, struct failure *failure)
{
    const char *temporary = getenv("TMPDIR");
    outputs->data_parent = temporary && *temporary ? temporary : "/tmp";
    for (size_t i = 0; i < request->assignments.count; i++) {
        const char *assignment = request->assignments.items[i];
        if (value_for(assignment, "ThreadConfig"))
            return failure_set(failure,
                               "--set ThreadConfig would make all layouts alike; give it as a LAYOUT");
        if (value_for(assignment, "Port") || value_for(assignment, "BindAddress"))
            cli_notice("--set %s has no effect: the nodes listen on a free port of 127.0.0.1", assignment);
        if (value_for(assignment, "DataDir"))
            outputs->data_parent = value_for(assignment, "DataDir");
    }
    return true;
}

/* Which of the flags that time a phase were given. */
struct timing_flags {
    bool rounds, seconds, warm_up, cool_down;
};

static struct timing_flags find_timing_flags(int argc, char **argv)
{
    return (struct timing_flags){
        .rounds = has_flag(argc, argv, "o"),
        .seconds = has_flag(argc, argv, "seconds") || has_flag(argc, argv, "execution_time"),
        .warm_up = has_flag(argc, argv, "warmup") || has_flag(argc, argv, "warmup_time"),
        .cool_down = has_flag(argc, argv, "cooldown_time"),
    };
}

/* In place of bench's defaults, which are for one node and run to 50 s. */
static void settle_timing(struct request *request, struct timing_flags given)
{
    struct load_options *load = &request->load;
    request->probe_seconds = given.seconds ? load->seconds : PROBE_SECONDS;
    if (!given.seconds)
        load->seconds = !request_has_five_phases(request) ? ONE_PHASE_SECONDS
                        : given.rounds                    ? 0
                                                          : FIVE_PHASE_SECONDS;
    if (!given.warm_up)
        load->warm_up_seconds = 0;
    if (!given.cool_down)
        load->cool_down_seconds = 0;
}

static bool check_load(const struct request *request, struct failure *failure)
{
    const struct load_options *load = &request->load;
    if (load->loops == 0)
        return failure_set(failure, "-l 0 never ends; use --repeat or --seconds for a longer comparison");
    if (load->existing_table || load->existing_rows)
        return failure_set(failure, "-no_table_create and --reuse can't work here: each trial starts empty");
    if (load->step != LOAD_STEP_ALL && load->step != LOAD_STEP_READ && load->step != LOAD_STEP_UPDATE)
        return failure_set(failure, "of the single steps, only -read and -update can be compared: each trial "
                                    "starts empty, and the others can't be repeated");
    if (load->rate > 0 && request->p99_target_us > 0)
        return failure_set(failure, "--p99 searches for a rate and --rate fixes one; give only one of them");
    return true;
}

bool arguments_parse(struct request *request, struct outputs *outputs, const struct machine *machine,
                     int argc, char **argv, struct failure *failure)
{
    const char *responsiveness = NULL;
    int64_t repeats = DEFAULT_REPEATS;
    int64_t budget = 0;
    struct timing_flags timing = find_timing_flags(argc, argv);
    bool is_remote = has_flag(argc, argv, "host") || has_flag(argc, argv, "port"), has_repeats = false;
    const char *topology = peek_flag(argc, argv, "topology");
    request->target = TARGET_OF_OPERATOR;
    struct load_options defaults = default_load(count_client_cpus(*machine, is_remote, topology));
    struct load_flags *load_flags = load_flags_new(&defaults);
    const struct flag flags[] = {
        {.help = "What to compare"},
        {"responsiveness", "LIST", "try each of these values of SchedulerResponsiveness, such as 0,5,10",
         .text = &responsiveness},
        {"set", "KEY=VALUE", "a setting for every node; may repeat", .list = &request->assignments},
        {"cpu-budget", "N", "the CPUs that a node may use (all that the client leaves)", .integer = &budget,
         .min = 1, .max = CPU_LIST_CPUS_MAX},
        {"repeat", "N", "how often each layout is measured (3; up to 12 in a close race)",
         .given = &has_repeats, .integer = &repeats, .min = 1, .max = REPEATS_MAX},
        {"p99", "US", "rank by the highest rate at which 99% are answered within US microseconds",
         .number = &request->p99_target_us, .min = 0.001, .max = 1e9},
        {"curve", NULL, "also measure latency at five rates, from 10% to 90% of the peak",
         .given = &request->wants_curve},
        {"dry-run", NULL, "list the layouts and their CPUs, and start nothing", .given = &outputs->dry_run},
        {"topology", "SxCxT", "with --dry-run: plan for S sockets, each of C cores with T threads",
         .text = &topology},
        {.help = "A running node, in place of new ones"},
        TARGET_ADDRESS_FLAGS(&request->target),
        {.help = "Output"},
        {"verbose", NULL, "also show where the time goes, by thread and by stage",
         .given = &outputs->is_verbose},
        {"json", NULL, "print JSON", .given = &outputs->json},
        {"csv", NULL, "print CSV, a row for each layout", .given = &outputs->csv},
        {"html", "FILE", "also write a report with charts; implies --curve", .text = &outputs->html_path},
        {.more = load_flags_list(load_flags)},
        {0},
    };
    const struct usage usage = {"compare", "[LAYOUT]...", DESCRIPTION, EXAMPLES, flags, 0, RUNS_MAX};
    request->layouts = cli_parse(&usage, argc, argv);
    request->repeats = (unsigned)repeats;
    request->adds_repeats = !has_repeats;
    request->cpu_budget = (unsigned)budget;
    outputs->shows_curve = request->wants_curve;
    request->wants_curve |= outputs->html_path != NULL;
    bool resolved = load_flags_resolve(load_flags, &request->load, failure);
    free(load_flags);
    settle_timing(request, timing);
    /* No later run looks for the rows, and under a fixed name they might be someone else's. */
    request->load.fixed_name &= !is_remote;
    if (is_remote)
        request->load.timeout_seconds = request->target.timeout_seconds;
    else
        request->target.host = NULL;

    if (outputs->json && outputs->csv)
        return failure_set(failure, "--json and --csv both write to standard output; give only one of them");
    if (outputs->dry_run && (outputs->csv || outputs->html_path))
        return failure_set(failure, "--dry-run measures nothing, so it has no --csv or --html");
    if (topology && (!outputs->dry_run || is_remote))
        return failure_set(
            failure,
            "--topology describes another machine, so it works only with --dry-run, and not with --host");
    if (is_remote && request->assignments.count)
        return failure_set(failure,
                           "--set is for new nodes; with --host, the running node keeps its settings");
    if (!is_remote && (target_has_credentials(&request->target) || has_flag(argc, argv, "timeout")))
        return failure_set(failure, "--user, --password-file, --timeout and the flags of TLS are for a "
                                    "running node; name it with --host");
    return resolved && (!topology || machine_parse_topology(&outputs->topology, topology, failure)) &&
           (!responsiveness || parse_responsiveness(request, responsiveness, failure)) &&
           read_assignments(request, outputs, failure) && check_load(request, failure);
}
