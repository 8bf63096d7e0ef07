#include "blocks/main/cluster_json.h"

#include "base/json_build.h"

static json_t *member_json(const struct member_view *member, bool knows_lag)
{
    const char *state = member->is_primary   ? "primary"
                        : member->is_in_sync ? "in sync"
                        : member->is_linked  ? "joining"
                                             : "absent";
    bool has_lag = knows_lag && member->is_linked && !member->is_self;
    return json_pack("{ss ss sb so so}", "address", member->address.text, "state", state, "linked",
                     member->is_linked, "epoch",
                     has_lag ? json_integer((json_int_t)member->acked_epoch) : json_null(), "lag_ms",
                     has_lag ? json_integer((json_int_t)(member->lag_ns / NS_PER_MS)) : json_null());
}

static json_t *group_json(unsigned number, const struct group_view *view, bool knows_lag)
{
    const struct member_view *primary = group_view_primary(view);
    json_t *in_sync = json_array(), *joining = json_array(), *members = json_array();
    if (primary)
        in_sync = json_with_item(in_sync, json_string(primary->address.text));
    for (const struct member_view *member = view->members; member < view->members + view->member_count;
         member++) {
        if (member->is_in_sync && !member->is_primary)
            in_sync = json_with_item(in_sync, json_string(member->address.text));
        else if (!member->is_in_sync && member->is_linked)
            joining = json_with_item(joining, json_string(member->address.text));
        members = json_with_item(members, member_json(member, knows_lag));
    }
    return json_pack("{si sI ss? si so so so}", "group", (int)number, "term", (json_int_t)view->term,
                     "primary", primary ? primary->address.text : NULL, "slots", SLOT_COUNT, "in_sync",
                     in_sync, "joining", joining, "members", members);
}

/* Of another group, only its record is known, and which of its nodes this one hears. */
static json_t *other_group_json(const struct known_group *group)
{
    const struct group_record *record = &group->record;
    struct group_view view = {.term = record->term, .member_count = record->member_count};
    for (unsigned i = 0; i < record->member_count; i++)
        view.members[i] = (struct member_view){
            record->members[i].address, .is_primary = record->members[i].disk == record->primary_disk,
            .is_in_sync = record->members[i].is_in_sync, .is_linked = group->is_linked[i]};
    return group_json(group->number, &view, false);
}

static json_t *with_slots(json_t *group, const struct slot_map *map, unsigned number)
{
    struct slot_set slots = slot_map_slots_of(map, number);
    group = json_with_member(group, "slots", json_integer(slot_set_count(&slots)));
    group = json_with_member(group, "ranges", json_of_slots(&slots));
    return json_with_member(group, "tables", json_boolean(map->table_group == number));
}

static json_t *own_move_json(const struct move_view *move)
{
    static const char *const STEPS[] = {[STEP_BEGINS] = "beginning",
                                        [STEP_COPIES] = "copying",
                                        [STEP_CATCHES_UP] = "catching up",
                                        [STEP_FLIPS] = "handing over"};
    static const char *const OUTCOMES[] = {
        [MOVE_IS_DONE] = "done", [MOVE_IS_UNDONE] = "undone", [MOVE_IS_REFUSED] = "refused"};
    const char *state = move->step != STEP_NONE ? STEPS[move->step] : OUTCOMES[move->outcome.kind];
    const char *cause = move->outcome.cause.message;
    return !state
               ? json_null()
               : json_pack("{si si ss sf sI so}", "to", (int)move->to, "slots", (int)move->slot_count,
                           "state", state, "copied", move->copied_share, "sent_bytes",
                           (json_int_t)move->sent_bytes, "cause", *cause ? json_of_text(cause) : json_null());
}

static json_t *map_json(const struct slot_map *map)
{
    struct slot_set unowned = slot_map_slots_of(map, NO_GROUP);
    json_t *move = map->has_move ? json_pack("{si si so}", "from", map->move.from, "to", map->move.to,
                                             "ranges", json_of_slots(&map->move.slots))
                                 : json_null();
    return json_pack("{sI so so}", "version", (json_int_t)map->version, "unowned", json_of_slots(&unowned),
                     "move", move);
}

static json_t *with_shards(json_t *status, const struct pipeline *pipeline, json_t *own_group)
{
    const struct cluster_records *records = pipeline->sharding->records;
    json_t *groups = json_array();
    for (size_t i = 0; records && i < records->group_count; i++) {
        const struct known_group *group = &records->groups[i];
        json_t *json = group->number == pipeline->settings->node_group ? json_incref(own_group)
                                                                       : other_group_json(group);
        groups = json_with_item(groups, with_slots(json, &records->map, group->number));
    }
    json_decref(own_group);
    status = json_with_member(status, "groups", groups);
    status = json_with_member(status, "slot_map", records ? map_json(&records->map) : json_null());
    return json_with_member(status, "own_move", own_move_json(&pipeline->sharding->move));
}

static json_t *node_json(const struct pipeline *pipeline, const struct group_view *view)
{
    const char *trouble = pipeline_is_loading(pipeline) ? "this node is loading its data" : view->trouble;
    struct key_counts counts =
        pipeline_is_loading(pipeline) ? (struct key_counts){0} : store_count_keys(&pipeline->store, 0);
    json_t *node =
        json_pack("{ss si sb ss ss sI so}", "cluster_name", pipeline->settings->cluster_name, "group",
                  (int)pipeline->settings->node_group, "sharded", pipeline->sharding != NULL, "address",
                  pipeline->membership->address.text, "role",
                  membership_follows(pipeline->membership) ? "backup" : "primary", "epoch",
                  (json_int_t)view->epoch, "trouble", *trouble ? json_of_text(trouble) : json_null());
    if (!pipeline->sharding)
        return node;
    node = json_with_member(node, "keys", json_integer((json_int_t)counts.keys));
    return json_with_member(node, "hidden_keys", json_integer((json_int_t)counts.hidden));
}

json_t *cluster_json(struct pipeline *pipeline, const char *notice)
{
    struct group_view view;
    membership_look(pipeline->membership, &view);
    json_t *group =
        group_json(pipeline->settings->node_group, &view, !membership_follows(pipeline->membership));
    json_t *status = json_pack("{sn so so}", "groups", "node", node_json(pipeline, &view), "notice",
                               *notice ? json_of_text(notice) : json_null());
    if (!pipeline->sharding)
        return json_with_member(status, "groups", json_pack("[o]", group));
    pthread_mutex_lock(&pipeline->sharding->lock);
    status = with_shards(status, pipeline, group);
    pthread_mutex_unlock(&pipeline->sharding->lock);
    return status;
}
