#include "cluster/account.h"

#include "base/json_build.h"
#include "cluster/status.h"
#include "common/print.h"

#include <math.h>
#include <stdlib.h>

struct account account_begin(bool is_json, bool is_dry_run)
{
    return (struct account){is_json, is_dry_run, .moves = json_array(), .warnings = json_array()};
}

void account_free(struct account *account)
{
    json_decref(account->claim);
    json_decref(account->moves);
    json_decref(account->warnings);
}

static json_t *with_slots(json_t *object, const struct slot_set *slots)
{
    object = json_with_member(object, "slots", json_integer(slot_set_count(slots)));
    return json_with_member(object, "ranges", json_of_slots(slots));
}

void account_add_claim(struct account *account, unsigned group, const struct slot_set *slots)
{
    account->claim = with_slots(json_pack("{si}", "group", (int)group), slots);
    if (!account->is_json)
        printf("%s %s to group %u\n", account->is_dry_run ? "would give" : "gave",
               status_describe_slots(slots).text, group);
    fflush(stdout);
}

void account_add_move(struct account *account, const struct move *move)
{
    json_t *json =
        with_slots(json_pack("{si si}", "from", (int)move->from, "to", (int)move->to), &move->slots);
    json = json_with_member(json, "estimated_keys", json_integer(llround(move->keys)));
    json = json_with_member(json, "estimated_bytes", json_integer(llround(move->bytes)));
    json_array_append_new(account->moves, json);
    if (!account->is_json)
        printf("%s %s from group %u to group %u: about %s keys, %s\n",
               account->is_dry_run ? "would move" : "moved", status_describe_slots(&move->slots).text,
               move->from, move->to, quantity_count(round(move->keys)).text,
               quantity_bytes(move->bytes).text);
    fflush(stdout);
}

void account_warn_of_small_targets(struct account *account, const struct census *census,
                                   const struct plan *plan)
{
    for (size_t i = 0; i < census->holding_count; i++) {
        const struct holding *holding = &census->holdings[i];
        double bytes = plan_bytes_to(plan, holding->group);
        if (bytes <= holding->free_bytes)
            continue;
        struct report_text words = {""};
        report_append(&words,
                      "group %u looks too small: it would get about %s, and has %s of its DataMemory free",
                      holding->group, quantity_bytes(bytes).text, quantity_bytes(holding->free_bytes).text);
        cli_notice("warning: %s", words.text);
        json_array_append_new(account->warnings, json_string(words.text));
    }
}

static json_t *account_json(const struct account *account, const struct census *census,
                            const struct plan *plan)
{
    json_t *groups = json_array(), *left_out = json_array();
    for (size_t i = 0; i < census->holding_count; i++) {
        const struct holding *holding = &census->holdings[i];
        struct slot_set slots = plan_slots_after(plan, holding);
        json_t *group = with_slots(json_pack("{si}", "group", (int)holding->group), &slots);
        groups = json_with_item(groups, json_with_member(group, "tables", json_boolean(holding->has_tables)));
    }
    for (unsigned group = 0; group < GROUP_COUNT_MAX; group++)
        if (census->standings[group] == GROUP_IS_LEFT_OUT)
            left_out = json_with_item(left_out, json_integer(group));
    return json_pack("{sb sO? sO so so sO}", "dry_run", account->is_dry_run, "claim", account->claim, "moves",
                     account->moves, "groups", groups, "left_out", left_out, "warnings", account->warnings);
}

void account_finish(const struct account *account, const struct census *census, const struct plan *plan,
                    unsigned drained)
{
    if (account->is_json) {
        print_json(account_json(account, census, plan));
        return;
    }
    bool is_unchanged = !account->claim && json_array_size(account->moves) == 0;
    if (is_unchanged)
        printf("nothing to do\n");
    const json_t *emptied = status_group(census->latest, drained);
    for (size_t i = 0; i < census->holding_count; i++) {
        const struct holding *holding = &census->holdings[i];
        struct slot_set slots = plan_slots_after(plan, holding);
        printf("group %u %s %s\n", holding->group,
               account->is_dry_run && !is_unchanged ? "would have" : "has",
               status_describe_share(&slots, holding->has_tables).text);
    }
    if (status_has_tables(emptied))
        printf("the tables stay in group %u, since they can't move; so that group can't be removed\n",
               drained);
    else if (emptied && !account->is_dry_run)
        printf("to retire group %u, stop its nodes and run `baton cluster remove --group %u`\n", drained,
               drained);
}
