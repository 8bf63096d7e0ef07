#include "compare/lineup.h"

#include "base/characters.h"
#include "base/memory.h"
#include "base/text.h"
#include "common/layout_word.h"
#include "compare/candidates.h"
#include "compare/cpu_split.h"
#include "config/config_file.h"
#include "config/named_layouts.h"

#include <stdlib.h>
#include <sys/stat.h>

/* Leaves room in a label for " r=10". */
enum { LABEL_NAME_MAX = LABEL_BYTES - 6 };

struct lineup {
    struct comparison *comparison;
    struct cpu_split split;
    struct machine node_machine;
    unsigned layout_count;
    struct failure *failure;
};

/* A layout, before it is crossed with the responsiveness list. */
struct entry {
    const char *layout;
    const char *name; /* or NULL if it has no short one */
    bool is_file;
    bool is_generated;
    bool is_automatic;
    bool is_optional; /* nobody asked for it, so it is dropped if there are too few CPUs or partitions for it
                       */
};

char **lineup_assignments(const struct request *request, const struct run *run)
{
    enum { OWN_ASSIGNMENTS_MAX = 5 };
    char **assignments = memory_need((request->assignments.count + OWN_ASSIGNMENTS_MAX + 1) * sizeof(char *));
    char **next = assignments;
    *next++ = text_format("Durability=none");
    for (size_t i = 0; i < request->assignments.count; i++)
        *next++ = text_format("%s", request->assignments.items[i]);
    if (!run->is_file)
        *next++ = text_format("ThreadConfig=%s", run->layout);
    if (run->responsiveness_asked >= 0)
        *next++ = text_format("SchedulerResponsiveness=%d", run->responsiveness_asked);
    *next++ = text_format("BindAddress=127.0.0.1");
    *next = text_format("Port=0");
    return assignments;
}

void lineup_free_assignments(char **assignments)
{
    for (char **assignment = assignments; *assignment; assignment++)
        free(*assignment);
    free(assignments);
}

/* After a failure there is nothing to free. */
static bool resolve(const struct lineup *lineup, struct run *run, const struct machine *machine)
{
    char **assignments = lineup_assignments(&lineup->comparison->request, run);
    config_begin(&run->config, machine);
    bool resolved = !run->is_file || config_file_read(&run->config, run->layout, 0, lineup->failure);
    for (char **assignment = assignments; resolved && *assignment; assignment++) {
        char origin[32];
        snprintf(origin, sizeof origin, "layout %u", lineup->layout_count);
        bool is_layout = strncmp(*assignment, "ThreadConfig=", strlen("ThreadConfig=")) == 0;
        resolved = config_assign(&run->config, *assignment, is_layout ? origin : "--set", lineup->failure);
    }
    resolved = resolved && config_resolve(&run->config, lineup->failure);
    lineup_free_assignments(assignments);
    if (!resolved)
        config_free(&run->config);
    return resolved;
}

/* A reshape changes only the layout and the responsiveness, so that is all that a file gives. */
static bool resolve_for_running_node(const struct lineup *lineup, struct run *run)
{
    const struct comparison *comparison = lineup->comparison;
    struct config file;
    config_begin(&file, &comparison->machine);
    file.settings.responsiveness = comparison->running.responsiveness;
    bool resolved = !run->is_file || config_file_read(&file, run->layout, 0, lineup->failure);
    const char *layout = run->is_file ? file.settings.thread_config : run->layout;

    char origin[32];
    snprintf(origin, sizeof origin, "layout %u", lineup->layout_count);
    struct settings *settings = &run->config.settings;
    config_begin(&run->config, &comparison->machine);
    settings->durability = comparison->running.durability;
    settings->partitions_per_node = comparison->running.partitions;
    settings->responsiveness =
        run->responsiveness_asked >= 0 ? (unsigned)run->responsiveness_asked : file.settings.responsiveness;
    resolved =
        resolved &&
        config_set(&run->config, "ThreadConfig", layout ? layout : "automatic", origin, lineup->failure) &&
        config_resolve(&run->config, lineup->failure);
    config_free(&file);
    if (!resolved)
        config_free(&run->config);
    return resolved;
}

static bool place_on_running_node(const struct lineup *lineup, struct run *run)
{
    if (!resolve_for_running_node(lineup, run))
        return false;
    run->client_cpus = lineup->comparison->request.load.cpus;
    run->client_threads = load_options_thread_count(&lineup->comparison->request.load);
    run->is_oversubscribed = run_thread_count(run) > run->config.machine.usable_cpus;
    return true;
}

/* Where a layout that reaches beyond the nodes' CPUs leaves room for the client; empty if nowhere. */
static cpu_set_t cpus_left_for_client(const struct lineup *lineup, const struct layout *layout)
{
    cpu_set_t unused = lineup->comparison->machine.cpus;
    for (size_t i = 0; i < layout->thread_count; i++) {
        if (!layout->threads[i].is_pinned)
            return (cpu_set_t){0};
        unused = cpu_list_without(&unused, &layout->threads[i].cpus);
    }
    return cpu_split_highest(&unused, (unsigned)CPU_COUNT(&lineup->split.client));
}

/* On the nodes' CPUs if the layout fits them; else on the whole machine, as it would run there. */
static bool place(const struct lineup *lineup, struct run *run)
{
    const struct comparison *comparison = lineup->comparison;
    bool fits = resolve(lineup, run, &lineup->node_machine);
    if (fits && run_thread_count(run) > lineup->node_machine.usable_cpus) {
        config_free(&run->config);
        fits = false;
    }
    if (!fits && !resolve(lineup, run, &comparison->machine))
        return false;

    struct load_options load = comparison->request.load;
    if (CPU_COUNT(&load.cpus) == 0)
        load.cpus = fits ? lineup->split.client : cpus_left_for_client(lineup, &run->config.layout);
    run->client_cpus = load.cpus;
    run->client_threads = load_options_thread_count(&load);
    run->is_oversubscribed = run_thread_count(run) + run->client_threads > comparison->machine.usable_cpus;
    return true;
}

static bool is_plain_name(const char *name)
{
    static const char PLAIN[] = LETTERS_AND_DIGITS "._-";
    return name && strlen(name) <= LABEL_NAME_MAX && strspn(name, PLAIN) == strlen(name);
}

static bool is_label_taken(const struct comparison *comparison, const char *label)
{
    for (size_t i = 0; i < comparison->run_count; i++)
        if (strcmp(comparison->runs[i].label, label) == 0)
            return true;
    return false;
}

static void write_label(const struct lineup *lineup, struct run *run, const char *name)
{
    char suffix[8] = "";
    if (lineup->comparison->request.responsiveness_count > 1)
        snprintf(suffix, sizeof suffix, " r=%u", run->config.settings.responsiveness % 100);
    bool is_usable = is_plain_name(name);
    if (is_usable)
        snprintf(run->label, sizeof run->label, "%s%s", name, suffix);
    if (!is_usable || is_label_taken(lineup->comparison, run->label))
        snprintf(run->label, sizeof run->label, "layout#%u%s", lineup->layout_count, suffix);
    run->is_abbreviated = strncmp(run->label, run->layout, strlen(run->layout)) != 0;
}

static bool add_run(struct lineup *lineup, const struct entry *entry, int responsiveness)
{
    struct comparison *comparison = lineup->comparison;
    if (comparison->run_count == RUNS_MAX)
        return failure_set(lineup->failure, "more than %d runs; name fewer layouts or levels", RUNS_MAX);
    comparison->runs = memory_need_resize(comparison->runs, (comparison->run_count + 1) * sizeof(struct run));
    struct run *run = &comparison->runs[comparison->run_count];
    *run = (struct run){.layout = text_format("%s", entry->layout),
                        .is_file = entry->is_file,
                        .is_generated = entry->is_generated,
                        .is_automatic = entry->is_automatic,
                        .responsiveness_asked = responsiveness};
    bool is_remote = request_is_remote(&comparison->request);
    if (!(is_remote ? place_on_running_node : place)(lineup, run)) {
        free(run->layout);
        return is_remote && entry->is_optional;
    }

    size_t threads = run_thread_count(run);
    unsigned budget = comparison->request.cpu_budget;
    if (budget && threads > budget) {
        run_free(run);
        return entry->is_optional ||
               failure_set(lineup->failure, "%s has %zu threads, more than --cpu-budget %u", entry->layout,
                           threads, budget);
    }
    write_label(lineup, run, entry->name);
    run->threads = memory_need(threads * sizeof *run->threads);
    comparison->run_count++;
    return true;
}

static bool add_entry(struct lineup *lineup, const struct entry *entry)
{
    const struct request *request = &lineup->comparison->request;
    lineup->layout_count++;
    if (request->responsiveness_count == 0)
        return add_run(lineup, entry, -1);
    for (size_t i = 0; i < request->responsiveness_count; i++)
        if (!add_run(lineup, entry, request->responsiveness[i]))
            return false;
    return true;
}

static bool add_named(struct lineup *lineup, const struct named_layout *named, bool is_optional)
{
    return add_entry(lineup, &(struct entry){.layout = named->name,
                                             .name = named->name,
                                             .is_automatic = !named->thread_config,
                                             .is_optional = is_optional});
}

static bool add_word(struct lineup *lineup, const char *word)
{
    const struct named_layout *named = named_layouts_find(word);
    if (named)
        return add_named(lineup, named, false);
    if (word[strspn(word, " \t\r\n")] == '\0')
        return failure_set(lineup->failure,
                           "a layout is empty; give a name, a ThreadConfig string or a file");

    if (!layout_word_is_file(word))
        return add_entry(lineup, &(struct entry){.layout = word});
    struct stat status;
    if (stat(word, &status) == 0 && !S_ISREG(status.st_mode))
        return failure_set(lineup->failure, "%s is not a regular file, and each node must read it anew",
                           word);
    return add_entry(lineup, &(struct entry){.layout = word, .name = basename(word), .is_file = true});
}

static bool add_defaults(struct lineup *lineup)
{
    bool added = true;
    for (size_t i = 0; added && i < NAMED_LAYOUT_COUNT; i++)
        added = add_named(lineup, &NAMED_LAYOUTS[i], true);
    unsigned partitions = lineup->comparison->running.partitions;
    struct candidate candidates[CANDIDATES_MAX];
    size_t count =
        candidates_generate(candidates, &lineup->node_machine, partitions ? partitions : PARTITIONS_MAX);
    for (size_t i = 0; i < count; i++) {
        struct entry entry = {candidates[i].thread_config, candidates[i].label, .is_generated = true};
        added = added && add_entry(lineup, &entry);
        free(candidates[i].thread_config);
    }
    return added;
}

bool lineup_plan(struct comparison *comparison, struct failure *failure)
{
    const struct request *request = &comparison->request;
    struct lineup lineup = {.comparison = comparison, .failure = failure};
    struct cpu_demand demand = {request->load.connections, request->load.cpus, request->cpu_budget};
    if (request_is_remote(request))
        demand =
            (struct cpu_demand){.node_budget = MIN(request->cpu_budget, comparison->machine.usable_cpus)};
    if (!cpu_split_plan(&lineup.split, &comparison->machine, &demand, failure))
        return false;
    lineup.node_machine = machine_narrow(&comparison->machine, &lineup.split.node);

    if (request->layouts.count == 0)
        return add_defaults(&lineup);
    for (size_t i = 0; i < request->layouts.count; i++)
        if (!add_word(&lineup, request->layouts.items[i]))
            return false;
    return true;
}
