#include "compare/turns.h"

#include "common/print.h"
#include "compare/lineup.h"
#include "compare/sandbox.h"
#include "compare/trial.h"
#include "compare/verdict.h"

/* Added repeats take about as long again as the first ones, or this many trials if that is more. */
enum { ADDED_TRIALS_MIN = 24 };

struct turns {
    struct comparison *comparison;
    struct sandbox *sandbox; /* or else the next two */
    struct remote *remote;
    struct interruption *interruption;
    struct progress progress;
};

static bool run_on_new_node(struct turns *turns, struct run *run, struct trial_turn turn,
                            struct failure *failure)
{
    const struct request *request = &turns->comparison->request;
    struct password password = {0};
    memcpy(password.text, run->config.settings.password, run->config.settings.password_length);

    char **assignments = lineup_assignments(request, run);
    struct node_launch launch = {run->is_file ? run->layout : NULL, assignments, &run->config.machine.cpus};
    uint16_t port = 0;
    bool has_started = sandbox_start_node(turns->sandbox, &launch, &port, failure);
    baton_options target = {
        .size = sizeof target, .host = "127.0.0.1", .port = port, .password = password.text};
    bool ran = has_started && trial_run(request, run, target, turn, failure);
    lineup_free_assignments(assignments);
    /* If the node died, that explains any other failure. */
    return sandbox_stop_node(turns->sandbox, failure) && ran;
}

static bool run_on_running_node(struct turns *turns, struct run *run, struct trial_turn turn,
                                struct failure *failure)
{
    if (interruption_has_come(turns->interruption))
        return failure_set(failure, "interrupted");
    return remote_reshape(turns->remote, run, failure) &&
           trial_run(&turns->comparison->request, run, remote_load_target(turns->remote), turn, failure);
}

static bool take_turn(struct turns *turns, struct run *run, double done)
{
    struct trial_turn turn = {(unsigned)run_repeats(run), done, &turns->progress, turns->interruption};
    struct failure failure;
    if ((turns->remote ? run_on_running_node : run_on_new_node)(turns, run, turn, &failure))
        return true;
    progress_clear(&turns->progress);
    cli_fail(EXIT_FAILED, "%s: %s", run->layout, failure.message);
    return false;
}

static bool add_repeats(struct turns *turns, size_t trials_max)
{
    struct comparison *comparison = turns->comparison;
    for (size_t trials = 0; comparison_most_repeats(comparison) < VERDICT_REPEATS_MAX;) {
        struct run *racers[RUNS_MAX];
        size_t count = verdict_list_close_race(comparison, racers);
        if (count == 0 || trials + count > trials_max)
            break;
        for (size_t i = 0; i < count; i++, trials++)
            if (!take_turn(turns, racers[i], (double)trials / (double)trials_max))
                return false;
    }
    return true;
}

static bool take_all(struct turns *turns)
{
    struct comparison *comparison = turns->comparison;
    size_t trials = comparison->run_count * comparison->request.repeats;
    bool ran = true;
    for (size_t i = 0; ran && i < trials; i++)
        ran = take_turn(turns, &comparison->runs[i % comparison->run_count], (double)i / (double)trials);
    if (ran && comparison->request.adds_repeats)
        ran = add_repeats(turns, MAX(trials, ADDED_TRIALS_MIN));
    progress_clear(&turns->progress);
    return ran;
}

bool turns_take_on_new_nodes(struct comparison *comparison, const char *data_parent)
{
    struct sandbox sandbox;
    struct failure failure;
    if (!sandbox_create(&sandbox, data_parent, &failure)) {
        cli_fail(EXIT_FAILED, "%s", failure.message);
        return false;
    }
    bool ran = take_all(&(struct turns){.comparison = comparison, .sandbox = &sandbox});
    sandbox_remove(&sandbox);
    return ran;
}

bool turns_take_on_running_node(struct comparison *comparison, struct remote *remote)
{
    struct interruption interruption;
    interruption_hold(&interruption);
    cli_notice("the node runs %s with responsiveness %u, which it gets back at the end", remote->layout,
               remote->responsiveness);
    if (remote->other_clients)
        cli_notice(
            "it has %u other client%s: they share it with the load, and each reshape pauses them briefly",
            remote->other_clients, print_plural(remote->other_clients));
    bool ran =
        take_all(&(struct turns){.comparison = comparison, .remote = remote, .interruption = &interruption});
    bool is_restored = remote_restore(remote);
    interruption_release(&interruption);
    return ran && is_restored;
}
