#include "cluster/shard.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

/* A source that has not come by then is taken to be dead. */
#define SOURCE_PATIENCE_NS_MIN (3 * NS_PER_SECOND)

void shard_init(struct shard *shard, unsigned group, uint64_t new_map_id)
{
    *shard = (struct shard){
        .new_map_id = new_map_id, .data.owned.group = (uint16_t)group, .unwanted_group = NO_GROUP};
}

static void end_move(struct shard *shard, bool has_flipped)
{
    if (shard->move.part == MOVE_AS_SOURCE && has_flipped)
        shard->outcome = (struct move_outcome){.kind = MOVE_IS_DONE};
    else if (shard->move.part == MOVE_AS_SOURCE && shard->outcome.kind == MOVE_HAS_NOT_ENDED)
        shard->outcome.kind = MOVE_IS_UNDONE;
    shard->move = (struct shard_move){0};
}

void shard_give_up_move(struct shard *shard, bool would_fail_again, const char *format, ...)
{
    struct shard_move *move = &shard->move;
    if (move->part == MOVE_NO_PART || move->is_given_up)
        return;
    move->is_given_up = true;
    if (move->part == MOVE_AS_SOURCE) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(shard->outcome.cause.message, sizeof shard->outcome.cause.message, format, arguments);
        va_end(arguments);
        shard->outcome.kind = would_fail_again ? MOVE_IS_REFUSED : MOVE_HAS_NOT_ENDED;
    }
    /* Rules 14 and 18. Otherwise nothing can flip, and whoever finds the move in the map clears it away. */
    if (!move->may_flip)
        end_move(shard, false);
}

static bool moves_alike(const struct slot_move *one, const struct slot_move *other)
{
    return one->from == other->from && one->to == other->to && one->term == other->term &&
           slot_set_equals(&one->slots, &other->slots);
}

static void follow_move(struct shard *shard)
{
    struct shard_move *move = &shard->move;
    const struct cluster_records *records = shard->records;
    const struct known_group *target = cluster_records_group(records, move->plan.to);
    if (move->part == MOVE_NO_PART)
        return;
    if (move->revision && records->map_revision != move->revision) {
        struct slot_set targets = slot_map_slots_of(&records->map, move->plan.to);
        bool has_flipped = slot_set_covers(&targets, &move->plan.slots);
        if (!has_flipped)
            shard_give_up_move(shard, false, "the other group has called it off");
        end_move(shard, has_flipped);
    } else if (!target || target->record.term != move->target_term) {
        shard_give_up_move(shard, false, "group %u has a new primary", move->plan.to);
    } else if (!move->revision && records->map.has_move && moves_alike(&records->map.move, &move->plan)) {
        move->revision = records->map_revision;
    } else if (!move->revision && (records->map.has_move || shard->must_mend_map ||
                                   !slot_set_covers(&shard->data.owned.set, &move->plan.slots))) {
        shard_give_up_move(shard, false, "another change to the slots came first");
    }
}

/* Data that was never sharded may only become all of a cluster's, or some of it would be deleted. */
static bool suits(const struct shard *shard, const struct slot_map *map, struct failure *refusal)
{
    const struct shard_data *data = &shard->data;
    if (data->owned.map_id)
        return !map->id || map->id == data->owned.map_id ||
               failure_set(refusal,
                           "its keys belong to the slot map %016" PRIx64
                           ", but the one in etcd is %016" PRIx64,
                           data->owned.map_id, map->id);
    if (data->has_other_databases)
        return failure_set(refusal, "it has keys in other databases than 0, which a sharded cluster lacks");
    struct slot_set given = slot_map_slots_of(map, shard_group(shard));
    return !map->id || !data->has_rows ||
           (slot_set_count(&given) == SLOT_COUNT && map->table_group == shard_group(shard)) ||
           failure_set(refusal,
                       "it holds data of its own, and only the first group of a sharded cluster may");
}

static bool is_in_use(const struct slot_map *map, unsigned group)
{
    struct slot_set slots = slot_map_slots_of(map, group);
    return slot_set_count(&slots) || (map->has_move && map->move.to == group);
}

/* Rule 19. */
static void reconcile(struct shard *shard, struct group *group)
{
    struct slot_map *map = &shard->records->map;
    struct owned_slots *owned = &shard->data.owned;
    if (!suits(shard, map, &group->refusal)) {
        group->role = GROUP_REFUSED;
        return;
    }
    bool is_missing = !map->id;
    if (is_missing && owned->map_id)
        slot_map_init(map, owned->map_id, owned->table_group);
    if (map->id)
        shard->must_mend_map = slot_map_reconcile(map, owned) || is_missing;
    shard->has_unowned = is_in_use(map, NO_GROUP);
}

/* An order stands only for the map that it was checked against. */
static void review_orders(struct shard *shard)
{
    const struct slot_map *map = &shard->records->map;
    shard->claims_unowned &= shard->has_unowned;
    if (shard->unwanted_group != NO_GROUP && (!cluster_records_group(shard->records, shard->unwanted_group) ||
                                              is_in_use(map, shard->unwanted_group)))
        shard->unwanted_group = NO_GROUP;
}

/* A running primary goes on with the slots that it has, whatever has become of the arbiter's records. */
struct cluster_records *shard_on_records(struct shard *shard, struct group *group,
                                         struct cluster_records *records, uint64_t now_ns)
{
    uint64_t own_id = shard->data.owned.map_id;
    if (group->is_record_lost || group_has_ended(group))
        return records;
    if (!group->revision && !suits(shard, &records->map, &group->refusal))
        group->role = GROUP_REFUSED;
    shard->is_map_foreign = shard->leads && own_id && records->map.id && records->map.id != own_id;
    if (shard->is_map_foreign)
        return records;
    if (!shard->records || shard->records->map_revision != records->map_revision)
        shard->map_seen_ns = now_ns;
    SWAP(shard->records, records);
    if (shard->leads)
        reconcile(shard, group);
    follow_move(shard);
    review_orders(shard);
    return records;
}

void shard_follow_role(struct shard *shard, struct group *group)
{
    bool leads = group_leads(group) || group->role == GROUP_HANDING_OVER;
    bool had_led = shard->leads;
    shard->leads = leads;
    if (leads && !had_led) {
        reconcile(shard, group);
    } else if (had_led && !leads) {
        shard_give_up_move(shard, false, "this node is no longer the primary");
        end_move(shard, false);
        shard->must_mend_map = shard->is_map_foreign = false;
        shard_drop_orders(shard);
    } else if (group->is_record_lost || shard->is_map_foreign ||
               (group->is_arbiter_silent && !shard->move.revision)) {
        shard_give_up_move(shard, false, "etcd does not answer, or has lost its data");
    }
}

static bool must_abort(const struct shard *shard, const struct group *group, uint64_t now_ns)
{
    const struct slot_map *map = &shard->records->map;
    if (shard->move.part != MOVE_NO_PART)
        return shard->move.is_given_up;
    uint64_t patience_ns = MAX(2 * group_timeout_ns(group), SOURCE_PATIENCE_NS_MIN);
    return map->has_move &&
           (map->move.from == shard_group(shard) ||
            (map->move.to == shard_group(shard) && now_ns - shard->map_seen_ns > patience_ns));
}

/* Rule 17. */
static void propose_flip(struct shard *shard, struct map_swap *swap)
{
    struct shard_move *move = &shard->move;
    move->may_flip = true;
    slot_map_assign(&swap->map, &move->plan.slots, move->plan.to);
    swap->other_group = move->plan.to;
    swap->other_revision = cluster_records_group(shard->records, move->plan.to)->revision;
}

/* NO_MOVE is the map as this node has it, without its move: an abort, or a repair. */
enum proposal { NOTHING, FOUNDING, NO_MOVE, FLIP, MOVE, CLAIM, FORGETTING };

static enum proposal choose(const struct shard *shard, const struct group *group, uint64_t now_ns)
{
    const struct shard_move *move = &shard->move;
    if (!shard->leads || !group_leads(group) || group->is_record_lost || shard->is_map_foreign)
        return NOTHING;
    if (!shard_has_map(shard))
        return FOUNDING;
    if (shard->must_mend_map || must_abort(shard, group, now_ns))
        return NO_MOVE;
    if (move->part == MOVE_AS_SOURCE)
        return !move->revision ? MOVE : move->is_frozen && move->is_ready ? FLIP : NOTHING;
    if (shard->claims_unowned)
        return CLAIM;
    return shard->unwanted_group != NO_GROUP ? FORGETTING : NOTHING;
}

/* Rule 16: every swap names the revision of this group's record. */
bool shard_propose(struct shard *shard, const struct group *group, uint64_t now_ns, struct map_swap *swap)
{
    enum proposal proposal = choose(shard, group, now_ns);
    if (proposal == NOTHING)
        return false;
    swap->revision = shard->records->map_revision;
    swap->own_revision = group->revision;
    swap->other_group = NO_GROUP;
    swap->deletes_other = proposal == FORGETTING;
    if (proposal == FOUNDING)
        slot_map_init(&swap->map, shard->new_map_id, shard_group(shard));
    else
        swap->map = shard->records->map;
    swap->map.has_move = proposal == MOVE;
    swap->map.move = shard->move.plan;
    if (proposal == FOUNDING || proposal == CLAIM) {
        struct slot_set unowned = slot_map_slots_of(&swap->map, NO_GROUP);
        slot_map_assign(&swap->map, &unowned, shard_group(shard));
    } else if (proposal == FLIP) {
        propose_flip(shard, swap);
    } else if (proposal == FORGETTING) {
        swap->other_group = shard->unwanted_group;
        swap->other_revision = cluster_records_group(shard->records, shard->unwanted_group)->revision;
    }
    return true;
}

void shard_describe_duty(const struct shard *shard, struct slot_duty *duty)
{
    const struct shard_move *move = &shard->move;
    memset(duty, 0, sizeof *duty);
    duty->leads = shard->leads;
    if (!shard->leads)
        return;
    duty->owned = shard->data.owned;
    /* While some slots have no group, the map may have lost a flip, and hidden keys may be the only copy. */
    duty->drops_hidden = !move->takes_keys && !shard->has_unowned;
    duty->is_frozen = move->is_frozen;
    if (move->is_frozen)
        duty->frozen = move->plan.slots;
}

bool shard_is_free_to_move(const struct shard *shard)
{
    return shard->move.part == MOVE_NO_PART && !shard->records->map.has_move && !shard->must_mend_map;
}

bool shard_begin_move(struct shard *shard, const struct group *group, unsigned to,
                      const struct slot_set *slots, struct failure *failure)
{
    require(shard_is_free_to_move(shard));
    const struct known_group *target = cluster_records_group(shard->records, to);
    if (shard->has_unowned)
        return failure_set(failure, "some slots have no group; see `baton cluster rebalance`");
    if (!target || to == shard_group(shard))
        return failure_set(failure, "the cluster has no other group of that number");
    if (!slot_set_count(slots) || !slot_set_covers(&shard->data.owned.set, slots))
        return failure_set(failure, "this group does not have all of those slots");
    shard->move =
        (struct shard_move){MOVE_AS_SOURCE,
                            {(uint16_t)shard_group(shard), (uint16_t)to, group->record.term, *slots},
                            .target_term = target->record.term};
    shard->outcome = (struct move_outcome){0};
    return true;
}

bool shard_forget_group(struct shard *shard, unsigned number, struct failure *failure)
{
    const struct known_group *unwanted = cluster_records_group(shard->records, number);
    if (!unwanted)
        return failure_set(failure, "the cluster has no group of that number");
    if (number == shard->records->map.table_group)
        return failure_set(failure, "group %u has the cluster's tables, which can't move", number);
    if (is_in_use(&shard->records->map, number))
        return failure_set(
            failure, "group %u has slots; first move them away with `baton cluster rebalance --drain %u`",
            number, number);
    if (known_group_is_linked(unwanted))
        return failure_set(failure, "a node of group %u is running; stop it first", number);
    shard->unwanted_group = number;
    return true;
}

void shard_drop_orders(struct shard *shard)
{
    shard->claims_unowned = false;
    shard->unwanted_group = NO_GROUP;
}

/* Rule 20: the map that has the move gives the slots to the source, and this group's are in line with it. */
bool shard_join_move(struct shard *shard, const struct group *group, uint64_t revision, uint64_t term)
{
    const struct cluster_records *records = shard->records;
    if (!shard->leads || term != group->record.term || shard->move.part != MOVE_NO_PART ||
        shard->must_mend_map || records->map_revision != revision || !records->map.has_move ||
        records->map.move.to != shard_group(shard))
        return false;
    shard->move = (struct shard_move){MOVE_AS_TARGET, records->map.move, revision, .target_term = term};
    return true;
}
