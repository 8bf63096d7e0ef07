#include "errands.h"

#include <stdlib.h>
#include <xxhash.h>

#define HURRY_NS (25 * NS_PER_MS)
#define HURRIED_REST_NS_MAX (4 * NS_PER_MS)

enum { TIMEOUTS_OF_PATIENCE_MAX = 6, TIMEOUTS_OF_REST_MAX = 4 };

static struct {
    struct group_plan plan;
    LIST_HEAD(, errand) all;
    unsigned hot_ranges;
    uint64_t hurry_end_ns;
    bool has_ended;
} errands;

void errands_begin(const struct group_plan *plan)
{
    errands.plan = *plan;
}

static bool is_hurried(void)
{
    return world_now_ns() < errands.hurry_end_ns;
}

void errands_hurry(unsigned ranges)
{
    errands.hot_ranges = ranges;
    errands.hurry_end_ns = world_now_ns() + HURRY_NS;
}

void errands_slow_down(void)
{
    errands.hot_ranges = 0;
    errands.hurry_end_ns = 0;
}

unsigned errands_pick_range(void)
{
    unsigned choices = errands.hot_ranges && !world_one_in(5) ? errands.hot_ranges : ALL_RANGES;
    for (;;) {
        unsigned range = (unsigned)world_below(RANGES);
        if (ranges_have(choices, range))
            return range;
    }
}

unsigned errands_pick_machine(void)
{
    return (unsigned)world_below(errands.plan.machine_count);
}

static bool is_cut_off(const struct errand *errand)
{
    return wires_has_ended(errand->talk->plug) ||
           errand->deaths[errand->machine] != machines_count_deaths(errand->machine);
}

void errand_go_to(struct errand *errand, unsigned machine)
{
    errand->machine = machine;
    errand->talk = &errand->talks[machine];
    errand->is_opening = false;
    if (errand->talk->plug && !is_cut_off(errand))
        return;
    talk_hang_up(errand->talk);
    errand->deaths[machine] = machines_count_deaths(machine);
    (errand->is_native ? talk_dial_native : talk_dial)(errand->talk, machine);
    if (errand->reads_backups)
        talk_say(errand->talk, "READONLY");
    errand->is_opening = errand->talk->awaited;
}

void errand_go_for(struct errand *errand, unsigned range)
{
    unsigned other = errands_pick_machine();
    if (errand->reads_backups && errands.plan.groups[other] == errands.plan.groups[errand->routes[range]])
        errand->routes[range] = other;
    errand->range = range;
    errand_go_to(errand, errand->routes[range]);
}

static bool starts_with(struct bytes text, const char *start)
{
    return text.length >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

static void follow_error(struct errand *errand, struct bytes error)
{
    static const char *const causes[] = {"MOVED", "CLUSTERDOWN", "LOADING", "READONLY", "TRYAGAIN"};
    bool is_known = false;
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        is_known |= starts_with(error, causes[i]);
    if (!is_known)
        world_fail("node %u answers: %.*s", errand->machine, (int)error.length, error.data);
    bool is_sent_on = starts_with(error, "MOVED");
    const char *colon = memrchr(error.data, ':', error.length);
    errand->routes[errand->range] =
        is_sent_on ? wires_machine_at((unsigned)strtoul(colon + 1, NULL, 10)) : errands_pick_machine();
    world_count(TALLY_SHARD_REDIRECTIONS, is_sent_on);
}

/* An error among the results of an EXEC is for the hearer to judge. */
static bool is_refusal(struct errand *errand, struct bytes replies)
{
    for (int64_t lines_left = 0; replies.length;) {
        struct reply_line line = reply_take_line(&replies);
        if (!lines_left && line.type == '-') {
            follow_error(errand, line.text);
            return true;
        }
        lines_left += (line.type == '*' ? MAX(line.number, 0) : 0) - (lines_left > 0);
    }
    return false;
}

static bool is_native_refusal(struct errand *errand, struct bytes replies)
{
    for (struct bytes body; replies.length;) {
        int status = reply_take_native(&replies, &body);
        if (status == BATON_OK || status == BATON_NO_SUCH_ROW)
            continue;
        if (status != BATON_OTHER_GROUP && baton_status_class_of(status) != BATON_CLASS_TEMPORARY)
            world_fail("node %u answers: %s", errand->machine, baton_status_text(status));
        errand->routes[errand->range] = errands_pick_machine();
        return true;
    }
    return false;
}

static enum call_end take_replies(struct errand *errand, struct bytes *replies)
{
    *replies = talk_take_all(errand->talk);
    bool is_refused = (errand->is_native ? is_native_refusal : is_refusal)(errand, *replies);
    if (errand->is_opening && errand->is_native)
        *replies = reply_pass_greeting(*replies);
    else if (errand->is_opening)
        reply_take_line(replies);
    errand->is_opening = false;
    return is_refused ? CALL_REFUSED : CALL_ANSWERED;
}

bool errand_await(struct errand *errand, struct bytes *replies)
{
    errand->asked_moment = world_moment();
    for (uint64_t end_ns = world_now_ns() + TIMEOUTS_OF_PATIENCE_MAX * errands.plan.timeout_ns;
         !talk_listen(errand->talk); machines_run_for(NS_PER_MS))
        if (world_now_ns() >= end_ns)
            return false;
    return take_replies(errand, replies) == CALL_ANSWERED;
}

void errand_go_on(struct errand *errand)
{
    uint64_t timeout_ns = errands.plan.timeout_ns, now_ns = world_now_ns();
    errand->is_calling = errand->talk && errand->talk->awaited;
    if (errand->is_calling) {
        errand->asked_moment = world_moment();
        errand->due_ns = errand->is_patient
                             ? CLOCK_NEVER
                             : now_ns + timeout_ns / 2 + world_scale(TIMEOUTS_OF_PATIENCE_MAX * timeout_ns);
    } else if (errand->pause_ns) {
        errand->due_ns = errand->hurried_due_ns = now_ns + errand->pause_ns;
        errand->pause_ns = 0;
    } else {
        errand->due_ns = now_ns + world_below(TIMEOUTS_OF_REST_MAX * timeout_ns);
        errand->hurried_due_ns = now_ns + world_below((1 + errand->slowness) * HURRIED_REST_NS_MAX);
    }
}

/* False while the call goes on. */
static bool listen_on(struct errand *errand)
{
    struct bytes replies = bytes_of("", 0);
    enum call_end end = CALL_LOST;
    if (talk_listen(errand->talk)) {
        end = take_replies(errand, &replies);
    } else if (is_cut_off(errand) || world_now_ns() >= errand->due_ns) {
        talk_hang_up(errand->talk);
        errand->routes[errand->range] = errands_pick_machine();
    } else {
        return false;
    }
    errand->has_succeeded |= end == CALL_ANSWERED;
    errand->hear(errand, end, replies);
    if (end == CALL_REFUSED && !errand->pause_ns && world_one_in(2))
        errand->pause_ns = 1 + world_below(HURRIED_REST_NS_MAX);
    errand_go_on(errand);
    return true;
}

static uint64_t errand_due_ns(struct actor *actor)
{
    const struct errand *errand = CONTAINER_OF(actor, struct errand, actor);
    if (errand->is_calling)
        return wires_has_news(errand->talk->plug) || (errand->is_patient && is_cut_off(errand))
                   ? 0
                   : errand->due_ns;
    return errands.has_ended || !errand->ask ? CLOCK_NEVER
           : is_hurried()                    ? errand->hurried_due_ns
                                             : errand->due_ns;
}

static void errand_act(struct actor *actor)
{
    struct errand *errand = CONTAINER_OF(actor, struct errand, actor);
    if (errand->is_calling) {
        while (listen_on(errand) && errand->is_calling)
            continue;
    } else {
        errand->ask(errand);
        errand_go_on(errand);
    }
}

void errands_add(struct errand *errand)
{
    errand->actor = (struct actor){.due_ns = errand_due_ns, .act = errand_act};
    LIST_INSERT_HEAD(&errands.all, errand, link);
    scheduler_add(&errand->actor);
}

void errands_call_the_roll(void)
{
    struct errand *errand;
    LIST_FOREACH (errand, &errands.all, link)
        errand->has_succeeded = false;
}

bool errands_have_all_succeeded(void)
{
    errands_hurry(0);
    const struct errand *errand;
    LIST_FOREACH (errand, &errands.all, link)
        if (errand->ask && !errand->has_succeeded)
            return false;
    return true;
}

void errands_end(void)
{
    errands.has_ended = true;
}

bool errands_are_answered(void)
{
    const struct errand *errand;
    LIST_FOREACH (errand, &errands.all, link)
        if (errand->is_calling && !errand->is_endless)
            return false;
    return true;
}

void errands_digest(uint64_t *digest, struct bytes bytes)
{
    *digest += XXH3_64bits(bytes.data, bytes.length);
}

void errands_skip_to_exec(struct bytes *replies)
{
    while (reply_take_line(replies).type != '*')
        continue;
}
