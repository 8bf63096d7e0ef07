#include "cluster/census.h"

#include "base/memory.h"
#include "cluster/status.h"

#include <math.h>
#include <stdlib.h>

/* What one census has found so far. */
struct round {
    json_t *statuses; /* of the primaries */
    enum census_result result;
    struct failure *obstacle;
};

struct census *census_create(struct contacts *contacts, json_t *status)
{
    struct census *census = memory_need(sizeof *census);
    census->contacts = contacts;
    census->latest = status;
    return census;
}

void census_destroy(struct census *census)
{
    json_decref(census->latest);
    json_decref(census->running_move);
    free(census);
}

struct holding *census_holding(struct census *census, unsigned group)
{
    for (size_t i = 0; i < census->holding_count; i++)
        if (census->holdings[i].group == group)
            return &census->holdings[i];
    return NULL;
}

/* Of all results in a round, the worst one counts. */
static void note(struct round *round, enum census_result result, const struct failure *obstacle)
{
    if (result > round->result) {
        round->result = result;
        *round->obstacle = *obstacle;
    }
}

/* Terms and versions only rise, so their sum tells a node that is cut off from one that is not. */
static double recency_of(const json_t *status)
{
    const json_t *groups = status_groups(status);
    double sum = report_number(json_object_get(status, "slot_map"), "version");
    for (size_t i = 0; i < json_array_size(groups); i++)
        sum += report_number(json_array_get(groups, i), "term");
    return sum;
}

static void keep_latest(struct census *census, json_t *candidates)
{
    json_t *latest = NULL;
    for (size_t i = 0; i < json_array_size(candidates); i++)
        if (!latest || recency_of(json_array_get(candidates, i)) > recency_of(latest))
            latest = json_array_get(candidates, i);
    if (latest) {
        json_decref(census->latest);
        census->latest = json_incref(latest);
    }
}

static bool is_primary_of(const json_t *status, unsigned number)
{
    const json_t *node = status_node(status);
    return status_is_sharded(status) && status_number_of(node) == number && !status_is_of_backup(status) &&
           json_equal(json_object_get(status_own_group(status), "primary"), json_object_get(node, "address"));
}

/* A dead machine costs a whole timeout, so those that seem alive come first, and of them the primary. */
static int turn_of(const json_t *member, const struct contact *contact)
{
    if (contact->is_silent || !json_is_true(json_object_get(member, "linked")))
        return 2;
    return status_says(member, "state", "primary") ? 0 : 1;
}

/* Gets the status of the first member that answers. */
static int ask_any_member(struct census *census, const json_t *group, struct contact **contact,
                          json_t **status, struct failure *cause)
{
    const json_t *members = json_object_get(group, "members");
    uint64_t asked = 0;
    int code = BATON_UNREACHABLE;
    failure_set(cause, "it has no members");
    for (int turn = 0; turn <= 2; turn++) {
        for (size_t i = 0; i < json_array_size(members) && i < 64; i++) {
            const json_t *member = json_array_get(members, i);
            *contact = contacts_find(census->contacts, report_string(member, "address").text);
            if (asked >> i & 1 || turn_of(member, *contact) != turn)
                continue;
            asked |= UINT64_C(1) << i;
            code = contacts_ask(census->contacts, *contact, BATON_WIRE_CLUSTER_STATUS, NULL, status, cause);
            if (code == BATON_OK || contacts_is_denial(code))
                return code;
        }
    }
    return code;
}

static void note_silence(struct census *census, struct round *round, const json_t *group, const char *cause)
{
    unsigned number = status_number_of(group);
    bool has_answered = census->standings[number] == GROUP_HAS_ANSWERED;
    if (!has_answered && report_number(group, "slots") == 0) {
        census->standings[number] = GROUP_IS_LEFT_OUT;
        cli_notice("group %u is left out, since it has no slots and can't be reached: %s", number, cause);
        return;
    }
    struct failure obstacle;
    failure_set(&obstacle, "group %u, which has %.0f slots, can't be reached: %s", number,
                report_number(group, "slots"), cause);
    note(round, has_answered ? CENSUS_IS_UNSETTLED : CENSUS_HAS_FAILED, &obstacle);
}

static void find_primary(struct census *census, struct round *round, const json_t *group)
{
    unsigned number = status_number_of(group);
    struct contact *contact = NULL;
    json_t *status = NULL;
    struct failure cause;
    int code = ask_any_member(census, group, &contact, &status, &cause);
    if (code != BATON_OK && !contacts_is_denial(code)) {
        note_silence(census, round, group, cause.message);
        return;
    }
    census->standings[number] = GROUP_HAS_ANSWERED;
    const json_t *own = status_own_group(status);
    if (status_is_of_backup(status) && status_hears_primary(own)) {
        contact = contacts_find(census->contacts, report_string(own, "primary").text);
        json_decref(status);
        code = contacts_ask(census->contacts, contact, BATON_WIRE_CLUSTER_STATUS, NULL, &status, &cause);
    }
    if (is_primary_of(status, number)) {
        census->primaries[number] = contact;
        json_array_append_new(round->statuses, status);
        return;
    }
    struct report_text trouble = report_string(status_node(status), "trouble");
    struct failure obstacle;
    failure_set(&obstacle, "group %u has no primary that answers%s%s", number,
                !status || *trouble.text ? ": " : "", status ? trouble.text : cause.message);
    json_decref(status);
    if (contacts_is_denial(code))
        note(round, CENSUS_IS_DENIED, &cause);
    else
        note(round, CENSUS_IS_UNSETTLED, &obstacle);
}

static bool agree(const json_t *status, const json_t *other)
{
    const json_t *groups = status_groups(status);
    bool is_same = json_array_size(groups) == json_array_size(status_groups(other));
    for (size_t i = 0; is_same && i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i),
                     *in_other = status_group(other, status_number_of(group));
        is_same = json_equal(json_object_get(group, "ranges"), json_object_get(in_other, "ranges"));
    }
    return is_same;
}

/* `listed` is the status from which this round took its list of groups. */
static void check_primary(struct census *census, struct round *round, json_t *status, const json_t *listed)
{
    const json_t *node = status_node(status), *map = json_object_get(status, "slot_map");
    struct report_text trouble = report_string(node, "trouble");
    struct failure obstacle;
    if (status_running_move(status)) {
        json_decref(census->running_move);
        census->running_move = json_incref(json_object_get(status, "own_move"));
        status_describe_running_move(status, &obstacle);
        note(round, CENSUS_FINDS_MOVE, &obstacle);
    } else if (!census->running_move &&
               (report_number(map, "version") == 0 || !json_is_null(json_object_get(map, "move")) ||
                !agree(status, census->latest) || !agree(status, listed))) {
        failure_set(&obstacle, "the groups don't agree yet on who owns each slot%s%s",
                    *trouble.text ? ": " : "", trouble.text);
        note(round, CENSUS_IS_UNSETTLED, &obstacle);
    }
}

/* The first table of the stats is the keys'. Some of them are leftovers of a move, which are being deleted.
 */
static void weigh(struct census *census, struct round *round, const json_t *status)
{
    const json_t *node = status_node(status), *group = status_own_group(status);
    unsigned number = status_number_of(node);
    json_t *stats;
    struct failure cause;
    int code = contacts_ask_stats(census->contacts, census->primaries[number], &stats, &cause);
    if (code != BATON_OK)
        note(round, contacts_is_denial(code) ? CENSUS_IS_DENIED : CENSUS_IS_UNSETTLED, &cause);
    double keys = report_number(node, "keys"), leftovers = report_number(node, "hidden_keys");
    double all_bytes = report_number(json_array_get(json_object_get(stats, "tables"), 0), "bytes");
    double key_bytes = all_bytes * keys / fmax(keys + leftovers, 1);
    census->holdings[census->holding_count++] = (struct holding){
        .group = number,
        .slots = status_slots(group, "ranges"),
        .keys = keys,
        .hidden_keys = leftovers,
        .key_bytes = key_bytes,
        .free_bytes = fmax(0, report_number(stats, "memory_limit") - report_number(stats, "memory_used") +
                                  all_bytes - key_bytes),
        .has_tables = status_has_tables(group)};
    json_decref(stats);
}

/* plan_make() requires this. */
static bool has_each_slot_once(const struct census *census)
{
    struct slot_set left;
    memset(&left, 0xff, sizeof left);
    slot_set_subtract(&left, &census->unowned);
    for (size_t i = 0; i < census->holding_count; i++) {
        if (!slot_set_covers(&left, &census->holdings[i].slots))
            return false;
        slot_set_subtract(&left, &census->holdings[i].slots);
    }
    return census->holding_count > 0 && slot_set_count(&left) == 0;
}

static void take_stock(struct census *census, struct round *round)
{
    census->holding_count = 0;
    census->unowned = status_slots(json_object_get(census->latest, "slot_map"), "unowned");
    for (size_t i = 0; i < json_array_size(round->statuses); i++)
        weigh(census, round, json_array_get(round->statuses, i));
    if (!has_each_slot_once(census))
        note(round, CENSUS_HAS_FAILED,
             &(struct failure){"the slot map gives slots to a group that etcd has no record of; start that "
                               "group, and see `baton cluster status` on one of its nodes"});
}

enum census_result census_take(struct census *census, struct failure *obstacle)
{
    struct round round = {json_array(), CENSUS_IS_SETTLED, obstacle};
    json_t *listed = json_incref(census->latest);
    const json_t *groups = status_groups(listed);
    for (size_t i = 0; i < json_array_size(groups) && i < GROUP_COUNT_MAX; i++) {
        const json_t *group = json_array_get(groups, i);
        unsigned number = status_number_of(group);
        if (number < GROUP_COUNT_MAX &&
            (census->standings[number] != GROUP_IS_LEFT_OUT || report_number(group, "slots") > 0))
            find_primary(census, &round, group);
    }
    keep_latest(census, round.statuses);
    json_decref(census->running_move);
    census->running_move = NULL;
    /* While slots move, the others are bound to see an open move, so its source is looked at first. */
    for (int runs = 1; runs >= 0; runs--)
        for (size_t i = 0; i < json_array_size(round.statuses); i++)
            if ((status_running_move(json_array_get(round.statuses, i)) != NULL) == runs)
                check_primary(census, &round, json_array_get(round.statuses, i), listed);
    if (round.result == CENSUS_IS_SETTLED)
        take_stock(census, &round);
    json_decref(listed);
    json_decref(round.statuses);
    return round.result;
}
