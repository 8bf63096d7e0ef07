#include "blocks/rep/orders.h"

#include <inttypes.h>

#include "base/log.h"
#include "blocks/rep/showing.h"
#include "cluster/primary.h"

#define PATIENCE_NS_MIN (5 * NS_PER_SECOND)

enum { TIMEOUTS_OF_PATIENCE = 4 };

/* An order is begun once, and then checked in every round. Both give its enum baton_status, or this. */
enum { OPEN = -1 };

static int refuse(struct group_order *order, int status, const char *words)
{
    failure_set(&order->words, "%s", words);
    return status;
}

static void describe_loss(const struct rep *rep, struct failure *words)
{
    const struct group *group = &rep->group;
    if (!group->self.cluster)
        failure_set(words, "this node has none of the group's data, so all of that is lost to it, and the "
                           "old members can't join");
    else
        failure_set(words,
                    "%s. This node has the writes up to epoch %" PRIu64 " of term %" PRIu64
                    "; any that were acknowledged "
                    "later are lost, and nodes that have them drop them as they join",
                    group->is_record_lost ? "etcd no longer says which nodes are in sync"
                                          : "this node is not in sync",
                    rep->history.last_epoch, history_last_term(&rep->history));
}

static int begin_promotion(struct rep *rep, struct group_order *order)
{
    struct group *group = &rep->group;
    bool is_forced = order->verb == BATON_WIRE_CLUSTER_PROMOTE_BY_FORCE;
    if (group->is_arbiter_silent)
        return refuse(order, BATON_BUSY, "etcd does not answer, so the group can't change");
    if (following_hears_primary(rep))
        return refuse(order, BATON_REFUSED,
                      "the group's primary is alive; use `baton cluster switchover`, or promote that node");
    if (!group->is_record_lost &&
        (!group->revision || group_record_is_in_sync(&group->record, group->self.node.disk)))
        return OPEN;
    if (group_leads(group))
        failure_set(&order->words,
                    "etcd has lost the group's record; this node is its primary, and writes it anew");
    else
        describe_loss(rep, &order->words);
    if (!is_forced) {
        failure_set(&order->words, "%s. To go on all the same, add --force", order->words.message);
        return BATON_REFUSED;
    }
    log_warning("promotion by force: %s", order->words.message);
    group_force(group, worker_unix_ms(rep->block.worker));
    return OPEN;
}

static int begin_move(struct rep *rep, struct group_order *order)
{
    struct shard *shard = &rep->shards->shard;
    if (!shard_is_free_to_move(shard))
        return refuse(order, BATON_BUSY, "another move of slots is under way");
    if (!shard_begin_move(shard, &rep->group, order->group, &order->slots, &order->words))
        return BATON_REFUSED;
    log_notice("%u slots begin to move to group %u", slot_set_count(&order->slots), order->group);
    shards_show_move(rep);
    return BATON_OK;
}

static int begin_claim(struct rep *rep, struct group_order *order)
{
    const struct link *unrecorded = mesh_find_node_without_record(rep);
    if (unrecorded) {
        failure_set(
            &order->words,
            "%s of group %u is running, and may have those slots; run `baton cluster promote --force` on "
            "that group's primary",
            unrecorded->address.text, unrecorded->peer_hello.group);
        return BATON_REFUSED;
    }
    rep->shards->shard.claims_unowned = true;
    return OPEN;
}

static int begin_map_change(struct rep *rep, struct group_order *order)
{
    struct shard *shard = &rep->shards->shard;
    if (!shard->leads || !shard_has_map(shard) || shard->is_map_foreign ||
        !group_is_arbiter_well(&rep->group))
        return refuse(order, BATON_BUSY,
                      "slots can't change hands while etcd does not answer, or lacks the group's record or "
                      "the slot map; see `baton cluster status`");
    if (order->verb == BATON_WIRE_CLUSTER_MOVE)
        return begin_move(rep, order);
    if (order->verb == BATON_WIRE_CLUSTER_FORGET)
        return shard_forget_group(shard, order->group, &order->words) ? OPEN : BATON_REFUSED;
    return begin_claim(rep, order);
}

static int begin(struct rep *rep, struct group_order *order)
{
    struct group *group = &rep->group;
    if (!rep->has_loaded)
        return BATON_LOADING;
    if (order->verb == BATON_WIRE_CLUSTER_PROMOTE || order->verb == BATON_WIRE_CLUSTER_PROMOTE_BY_FORCE)
        return begin_promotion(rep, order);
    if (group->role != GROUP_LEADING)
        return group->role == GROUP_FOLLOWING
                   ? BATON_NOT_PRIMARY
                   : refuse(order, BATON_BUSY, "the group is changing its primary; try again in a moment");
    if (order->verb >= BATON_WIRE_CLUSTER_MOVE)
        return begin_map_change(rep, order);
    if (order->verb == BATON_WIRE_CLUSTER_REMOVE)
        return primary_remove(group, order->address.text, &order->words) ? OPEN : BATON_REFUSED;
    if (node_address_equals(&order->address, &group->self.node.address))
        return BATON_OK;
    return primary_switch_over(group, order->address.text, rep->now_ns, &order->words) ? OPEN : BATON_REFUSED;
}

static void finish(struct rep *rep, struct group_order *order, int status)
{
    order->status = status;
    rep->orders.open = NULL;
    group_force(&rep->group, 0);
    if (rep->shards)
        shard_drop_orders(&rep->shards->shard);
    if (rep->has_loaded)
        showing_publish(rep);
    group_signal_post(&rep->block, rep->pipeline->lasting.main,
                      (struct group_signal){.kind = SIGNAL_GROUP_ORDER_DONE, .order = order});
}

void orders_on_order(struct rep *rep, struct group_order *order)
{
    rep->orders.open = order;
    rep->orders.term = rep->group.record.term;
    rep->orders.end_ns =
        rep->now_ns + MAX(TIMEOUTS_OF_PATIENCE * group_timeout_ns(&rep->group), PATIENCE_NS_MIN);
    int status = begin(rep, order);
    if (status != OPEN)
        finish(rep, order, status);
}

static int check_map_change(struct rep *rep, const struct group_order *order)
{
    const struct shard *shard = &rep->shards->shard;
    if (!shard->leads)
        return BATON_NOT_PRIMARY;
    if (order->verb == BATON_WIRE_CLUSTER_FORGET)
        return cluster_records_group(shard->records, order->group) ? OPEN : BATON_OK;
    return shard->claims_unowned || !shards_is_duty_done(rep->shards) ? OPEN : BATON_OK;
}

static int check_promotion(const struct rep *rep, struct group_order *order)
{
    if (following_hears_primary(rep))
        return refuse(order, BATON_REFUSED, "another node has become the primary");
    bool leads = !rep->group.is_record_lost && atomic_load(&rep->membership->stance) == STANCE_LEADS;
    return leads ? BATON_OK : OPEN;
}

static int check_switchover(const struct rep *rep, struct group_order *order)
{
    if (rep->group.role == GROUP_LEADING)
        return refuse(
            order, BATON_BUSY,
            "the switchover was given up, and this node is still the primary: a script, a change of a "
            "table, a disk or etcd took too long, or the backup fell out of sync");
    return rep->group.record.term > rep->orders.term && following_hears_primary(rep) ? BATON_OK : OPEN;
}

static int check(struct rep *rep, struct group_order *order)
{
    const struct group *group = &rep->group;
    if (order->verb >= BATON_WIRE_CLUSTER_MOVE)
        return check_map_change(rep, order);
    if (order->verb == BATON_WIRE_CLUSTER_REMOVE)
        return group->unwanted_disk ? OPEN : group_leads(group) ? BATON_OK : BATON_NOT_PRIMARY;
    return order->verb == BATON_WIRE_CLUSTER_SWITCHOVER ? check_switchover(rep, order)
                                                        : check_promotion(rep, order);
}

/* A primary hands over if it can, and else only drains. A backup says that it goes, which spares writers the
 * timeout. */
static void leave(struct rep *rep)
{
    struct group *group = &rep->group;
    struct link *link = rep->following.link;
    if (!rep->orders.has_begun_leaving) {
        rep->orders.has_begun_leaving = true;
        if (group->role == GROUP_LEADING && primary_switch_over(group, "", rep->now_ns, &(struct failure){0}))
            log_notice("handing over to a backup before the stop");
        rep->orders.awaits_successor = group->role == GROUP_DRAINING || group->role == GROUP_HANDING_OVER;
    }
    bool has_link = link && rep->following.has_asked;
    if (has_link && rep->following.plan && !link->is_closing) {
        link_send_bare(link, LINK_GOODBYE);
        link->is_closing = true;
        rep->orders.awaits_successor = false;
    } else if (!has_link &&
               (group->role == GROUP_LEADING ? atomic_load(&rep->membership->stance) == STANCE_DRAINED
                                             : !rep->orders.awaits_successor)) {
        atomic_store(&rep->membership->has_left, true);
    }
}

void orders_advance(struct rep *rep)
{
    struct group_order *order = rep->orders.open;
    int status = order ? check(rep, order) : OPEN;
    if (order && status == OPEN && rep->now_ns >= rep->orders.end_ns)
        status = refuse(order, BATON_TIMED_OUT,
                        "the change has not happened in time, but still may; see `baton cluster status`");
    if (status != OPEN)
        finish(rep, order, status);
    if (atomic_load(&rep->membership->is_leaving))
        leave(rep);
}
