#include "cluster/rebalance.h"

#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"
#include "cluster/account.h"
#include "cluster/order.h"
#include "cluster/status.h"
#include "common/print.h"
#include "common/terminal.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define POLL_NS_MIN (5 * NS_PER_MS)
#define POLL_NS_MAX (200 * NS_PER_MS)
/* Shorter waits are part of every move, and not worth a word. */
#define QUIET_WAIT_NS NS_PER_SECOND

#define HOW_TO_GO_ON "A move that has begun ends by itself; run the same command again to do the rest"

enum {
    GOES_ON = -1,             /* in place of an exit status */
    TIMEOUTS_OF_PATIENCE = 2, /* one may be spent on a primary that has died */
    FAILED_MOVES_MAX = 10,    /* in a row */
    SLOTS_MOVED_MAX = 4 * SLOT_COUNT,
    POLLS_PER_WAIT = 20 /* a pause is this part of the time waited so far */
};

struct rebalance {
    struct rebalance_options options;
    struct census *census;
    struct account account;
    struct progress bar;
    bool has_planned, has_told_of_wait;
    struct slot_set claimable; /* --force is only for what had no group at the start */
    /* What was ordered, and has not been looked up in the slot map since. */
    bool has_ordered;
    struct move ordered;
    struct failure cause; /* in case it turns out not to have been made */
    unsigned claimant;
    unsigned slots_moved, slots_left, failed_moves;
    uint64_t progress_ns; /* when anything last got further */
    double progress_mark; /* of the move that is running */
};

static void on_interruption(int number)
{
    static const char words[] = "\nbaton: interrupted. " HOW_TO_GO_ON "\n";
    (void)!write(STDERR_FILENO, words, sizeof words - 1);
    raise(number);
}

/* There is nothing to undo, so an interrupt need not wait for a call to a node to end. */
static void explain_interruptions(void)
{
    sigset_t signals = process_interruptions();
    struct sigaction action = {.sa_handler = on_interruption, .sa_flags = (int)SA_RESETHAND};
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&signals, number) == 1)
            sigaction(number, &action, NULL);
}

static void note_progress(struct rebalance *job)
{
    job->progress_ns = clock_monotonic_ns();
    job->has_told_of_wait = false;
}

static bool is_out_of_patience(const struct rebalance *job)
{
    return (double)(clock_monotonic_ns() - job->progress_ns) >
           TIMEOUTS_OF_PATIENCE * job->census->contacts->target.timeout_seconds * (double)NS_PER_SECOND;
}

static void pause_after(uint64_t began_ns)
{
    uint64_t pause_ns = (clock_monotonic_ns() - began_ns) / POLLS_PER_WAIT;
    struct timespec pause = clock_timespec(MIN(MAX(pause_ns, POLL_NS_MIN), POLL_NS_MAX));
    nanosleep(&pause, NULL);
}

static int fail(struct rebalance *job, enum exit_status exit_status, const struct failure *obstacle)
{
    progress_clear(&job->bar);
    return cli_fail(exit_status, "%s", obstacle->message);
}

static void tell_of_wait(struct rebalance *job, const struct failure *obstacle)
{
    if (job->has_told_of_wait || clock_monotonic_ns() - job->progress_ns < QUIET_WAIT_NS)
        return;
    job->has_told_of_wait = true;
    progress_clear(&job->bar);
    cli_notice("waiting: %s", obstacle->message);
}

static int wait_out(struct rebalance *job, const struct failure *obstacle)
{
    uint64_t waited_ns = clock_monotonic_ns() - job->progress_ns;
    if (is_out_of_patience(job)) {
        progress_clear(&job->bar);
        return cli_fail(EXIT_FAILED, "gave up after %s without progress: %s. " HOW_TO_GO_ON,
                        quantity_duration((double)waited_ns).text, obstacle->message);
    }
    tell_of_wait(job, obstacle);
    pause_after(job->progress_ns);
    return GOES_ON;
}

static void follow(struct rebalance *job, const json_t *running)
{
    double copied = report_number(running, "copied"), sent_bytes = report_number(running, "sent_bytes");
    if (copied + sent_bytes != job->progress_mark)
        note_progress(job);
    job->progress_mark = copied + sent_bytes;

    struct report_text detail = {""};
    report_append(&detail, "%.0f slots to group %.0f: %s, %s sent", report_number(running, "slots"),
                  report_number(running, "to"), report_string(running, "state").text,
                  quantity_bytes(sent_bytes).text);
    if (job->has_ordered)
        progress_draw(&job->bar, "rebalancing",
                      (job->slots_moved + copied * slot_set_count(&job->ordered.slots)) /
                          (job->slots_moved + job->slots_left),
                      detail.text);
    else
        progress_draw(&job->bar, "an earlier move", copied, detail.text);
}

/* The source is watched only to learn when to look at the map again, and why a move has failed. */
static int watch_move(struct rebalance *job, struct contact *source, json_t *status)
{
    note_progress(job);
    for (uint64_t began_ns = job->progress_ns; status_running_move(status) && !is_out_of_patience(job);) {
        struct failure obstacle;
        status_describe_running_move(status, &obstacle);
        follow(job, status_running_move(status));
        tell_of_wait(job, &obstacle);
        json_decref(status);
        pause_after(began_ns);
        contacts_ask(job->census->contacts, source, BATON_WIRE_CLUSTER_STATUS, NULL, &status, &job->cause);
    }
    const json_t *move = json_object_get(status, "own_move");
    bool is_refused = status_says(move, "state", "refused");
    if (status)
        failure_set(&job->cause, "%s",
                    json_is_string(json_object_get(move, "cause")) ? report_string(move, "cause").text
                                                                   : "the move was called off");
    else
        note_progress(job); /* The wait for a failover begins only now. */
    json_decref(status);
    if (!is_refused)
        return GOES_ON;
    progress_clear(&job->bar);
    return cli_fail(EXIT_FAILED, "%s can't move from group %u to group %u, and stay where they are: %s",
                    status_describe_slots(&job->ordered.slots).text, job->ordered.from, job->ordered.to,
                    job->cause.message);
}

static int make_move(struct rebalance *job, const struct move *move)
{
    struct contact *source = job->census->primaries[move->from];
    char *ranges = slot_set_format(&move->slots), *operand = text_format("%u %s", move->to, ranges);
    json_t *status;
    int code =
        contacts_ask(job->census->contacts, source, BATON_WIRE_CLUSTER_MOVE, operand, &status, &job->cause);
    free(operand);
    free(ranges);
    job->ordered = *move;
    job->has_ordered = code == BATON_OK || source->is_silent;
    if (contacts_is_denial(code))
        return fail(job, EXIT_WRONG_CALL, &job->cause);
    if (code == BATON_OK)
        return watch_move(job, source, status);
    struct report_text trouble = report_string(status_node(job->census->latest), "trouble");
    if (code == BATON_BUSY && *trouble.text)
        failure_set(&job->cause, "%s", trouble.text);
    return wait_out(job, &job->cause);
}

static bool holds(struct census *census, unsigned group, const struct slot_set *slots)
{
    const struct holding *holding = census_holding(census, group);
    return holding && slot_set_covers(&holding->slots, slots);
}

/* It goes by the slot map, since a source that is no longer the primary can't know how its move has ended. */
static int judge_move(struct rebalance *job)
{
    const struct move *move = &job->ordered;
    job->has_ordered = false;
    progress_clear(&job->bar);
    note_progress(job);
    if (holds(job->census, move->to, &move->slots)) {
        account_add_move(&job->account, move);
        job->slots_moved += slot_set_count(&move->slots);
        job->failed_moves = 0;
        return job->slots_moved <= SLOTS_MOVED_MAX
                   ? GOES_ON
                   : cli_fail(EXIT_FAILED,
                              "gave up, since slots keep moving back; is another rebalance running?");
    }
    if (++job->failed_moves == FAILED_MOVES_MAX)
        return cli_fail(EXIT_FAILED,
                        "gave up after %d moves in a row were undone, the last from group %u to group %u: %s",
                        FAILED_MOVES_MAX, move->from, move->to, job->cause.message);
    cli_notice("the move from group %u to group %u was undone, so it is planned anew: %s", move->from,
               move->to, job->cause.message);
    struct timespec rest = clock_timespec((job->failed_moves - 1) * POLL_NS_MAX);
    nanosleep(&rest, NULL);
    note_progress(job);
    return GOES_ON;
}

static int check_drained(const struct rebalance *job)
{
    unsigned drained = job->options.drained;
    if (drained == NO_SUCH_GROUP)
        return GOES_ON;
    if (!status_group(job->census->latest, drained))
        return cli_fail(EXIT_WRONG_CALL, "the cluster has no group %u; see `baton cluster status`", drained);
    if (json_array_size(status_groups(job->census->latest)) == 1)
        return cli_fail(EXIT_WRONG_CALL, "group %u is the only group, so its slots have nowhere to go",
                        drained);
    if (job->census->holding_count == 1 && job->census->holdings[0].group == drained)
        return cli_fail(EXIT_FAILED,
                        "no other group can be reached, so the slots of group %u have nowhere to go",
                        drained);
    return GOES_ON;
}

/* A group that has kept hidden keys may have the only copy. Else it is the one with the fewest slots, so that
 * the fewest must move afterwards. */
static struct holding *choose_claimant(const struct rebalance *job)
{
    struct holding *best = NULL;
    for (size_t i = 0; i < job->census->holding_count; i++) {
        struct holding *holding = &job->census->holdings[i];
        if (!best || holding->hidden_keys > best->hidden_keys ||
            (holding->hidden_keys == best->hidden_keys && holding->group != job->options.drained &&
             (best->group == job->options.drained ||
              slot_set_count(&holding->slots) < slot_set_count(&best->slots))))
            best = holding;
    }
    require(best);
    return best;
}

static int claim_unowned(struct rebalance *job)
{
    struct census *census = job->census;
    if (!job->options.may_claim || !slot_set_covers(&job->claimable, &census->unowned))
        return cli_fail(
            EXIT_WRONG_CALL,
            "no group has %s. Either the groups were restored from backups of different times, or etcd lost "
            "its data while a group was down. If a group is down, start it, and it brings its slots back. "
            "Otherwise --force gives the slots to a running group. Their keys are then lost for good, unless "
            "that group still has a copy",
            status_describe_slots(&census->unowned).text);
    struct holding *claimant = choose_claimant(job);
    job->claimant = claimant->group;
    json_t *status;
    int code = contacts_ask(census->contacts, census->primaries[claimant->group], BATON_WIRE_CLUSTER_CLAIM,
                            NULL, &status, &job->cause);
    json_decref(status);
    if (code == BATON_OK)
        failure_set(&job->cause, "group %u has not taken the slots that no group has", claimant->group);
    return contacts_is_denial(code) ? fail(job, EXIT_WRONG_CALL, &job->cause) : wait_out(job, &job->cause);
}

/* For a dry run. The claimant's keys are then taken to be spread over these slots too. */
static void pretend_claim(struct rebalance *job)
{
    struct holding *claimant = choose_claimant(job);
    job->claimant = claimant->group;
    slot_set_add(&claimant->slots, &job->census->unowned);
    job->census->unowned = (struct slot_set){0};
}

static int plan_and_move(struct rebalance *job)
{
    struct census *census = job->census;
    struct plan plan = plan_make(census->holdings, census->holding_count, job->options.drained);
    if (!job->has_planned)
        account_warn_of_small_targets(&job->account, census, &plan);
    if (plan.slot_count < job->slots_left)
        note_progress(job);
    job->has_planned = true;
    job->slots_left = plan.slot_count;
    int exit_status = EXIT_OK;
    if (plan.move_count > 0 && !job->options.is_dry_run) {
        exit_status = make_move(job, &plan.moves[0]);
    } else {
        for (size_t i = 0; i < plan.move_count; i++)
            account_add_move(&job->account, &plan.moves[i]);
        account_finish(&job->account, census, &plan, job->options.drained);
    }
    plan_free(&plan);
    return exit_status;
}

static int act_on_census(struct rebalance *job)
{
    struct census *census = job->census;
    progress_clear(&job->bar);
    int exit_status = job->has_ordered ? judge_move(job) : GOES_ON;
    if (exit_status == GOES_ON)
        exit_status = check_drained(job);
    if (exit_status != GOES_ON)
        return exit_status;

    if (!job->has_planned && job->claimant == NO_SUCH_GROUP)
        job->claimable = census->unowned;
    if (slot_set_count(&census->unowned) && job->options.may_claim && job->options.is_dry_run)
        pretend_claim(job);
    if (slot_set_count(&census->unowned))
        return claim_unowned(job);
    if (!job->has_planned && holds(census, job->claimant, &job->claimable))
        account_add_claim(&job->account, job->claimant, &job->claimable);
    return plan_and_move(job);
}

static int take_step(struct rebalance *job)
{
    struct failure obstacle;
    enum census_result result = census_take(job->census, &obstacle);
    if (result == CENSUS_IS_SETTLED)
        return act_on_census(job);
    if (result == CENSUS_FINDS_MOVE)
        follow(job, job->census->running_move);
    if (result == CENSUS_HAS_FAILED || result == CENSUS_IS_DENIED)
        return fail(job, result == CENSUS_IS_DENIED ? EXIT_WRONG_CALL : EXIT_FAILED, &obstacle);
    return wait_out(job, &obstacle);
}

static int check_first_status(const json_t *status)
{
    struct report_text address = report_string(status_node(status), "address");
    if (!status_is_sharded(status))
        return cli_fail(EXIT_WRONG_CALL, "%s does not have Sharded=true, so it has no slots to move",
                        address.text);
    if (json_array_size(status_groups(status)) == 0)
        return cli_fail(EXIT_FAILED, "%s knows of no groups yet; ask another node, or try again soon",
                        address.text);
    return EXIT_OK;
}

int rebalance_run(struct contacts *contacts, struct rebalance_options options)
{
    if (!options.is_dry_run)
        explain_interruptions();
    json_t *status = NULL;
    int exit_status = order_carry_out(contacts, BATON_WIRE_CLUSTER_STATUS, NULL, &status);
    if (exit_status == EXIT_OK)
        exit_status = check_first_status(status);
    if (exit_status != EXIT_OK) {
        json_decref(status);
        return exit_status;
    }
    struct rebalance job = {.options = options,
                            .census = census_create(contacts, status),
                            .account = account_begin(contacts->target.json, options.is_dry_run),
                            .claimant = NO_SUCH_GROUP,
                            .progress_ns = clock_monotonic_ns()};
    do
        exit_status = take_step(&job);
    while (exit_status == GOES_ON);
    account_free(&job.account);
    census_destroy(job.census);
    return exit_status;
}
