#include "blocks/rep/showing.h"

#include <stdio.h>

#include "base/log.h"
#include "base/memory.h"
#include "cluster/primary.h"

#define WARNING_INTERVAL_NS (10 * NS_PER_SECOND)

bool showing_may_warn(struct rep *rep)
{
    if (rep->now_ns < rep->shown.next_warning_ns)
        return false;
    rep->shown.next_warning_ns = rep->now_ns + WARNING_INTERVAL_NS;
    return true;
}

/* A node that has handed over had its leases when it ran its last request, so those replies may still leave.
 */
void showing_publish_lease(struct rep *rep)
{
    const struct group *group = &rep->group;
    struct membership *membership = rep->membership;
    uint64_t end_ns = group_leads(group)       ? primary_lease_end_ns(group)
                      : group_has_ended(group) ? 0
                                               : CLOCK_NEVER;
    if (atomic_load(&membership->lease_end_ns) != end_ns)
        atomic_store(&membership->lease_end_ns, end_ns);
    bool lacks_copies = group_leads(group) && primary_lacks_copies(group);
    if (atomic_load(&membership->lacks_copies) != lacks_copies) {
        atomic_store(&membership->lacks_copies, lacks_copies);
        redo_space_hold_removals(&rep->pipeline->durability.space, REMOVALS_LACK_COPIES, lacks_copies);
    }
    bool is_taking_over = group->role == GROUP_TAKING_OVER || group_leads(group);
    if (atomic_load(&membership->is_taking_over) != is_taking_over)
        atomic_store(&membership->is_taking_over, is_taking_over);
}

static void describe_trouble(const struct rep *rep, char *text, size_t size)
{
    const struct group *group = &rep->group;
    const char *obstacle = rep->following.obstacle.message;
    if (group->is_arbiter_silent)
        snprintf(text, size, "etcd does not answer, so no node can take over, start or be left out: %.150s",
                 rep->arbiter_failure.message);
    else if (group->has_rival)
        snprintf(text, size,
                 "etcd has lost the group's record and names another primary, so this node is silent; run "
                 "`baton cluster promote --force` on it to keep its writes, or restart it to drop them");
    else if (group->is_record_lost)
        snprintf(text, size,
                 "etcd has lost the group's record, or gone back to an older one, so the group can't "
                 "change; run `baton cluster promote --force` on its last primary");
    else if (rep->shards && rep->shards->shard.is_map_foreign)
        snprintf(
            text, size,
            "etcd has lost the slot map, and a group without data has made another; stop that group, and "
            "delete the map's key in etcd");
    else if (group_leads(group) && group->is_stalled)
        snprintf(text, size, "this node's disk or threads hang, so it sends no heartbeats");
    else if (group_leads(group) && primary_lacks_copies(group))
        snprintf(text, size, "fewer than MinInSync (%u) nodes are in sync, so writes are refused",
                 group->copies_min);
    else if (group->role == GROUP_TAKING_OVER && rep->now_ns < rep->following.store_at_ns)
        snprintf(text, size, "this node can't take over: %.200s", obstacle);
    else if (group->role == GROUP_FOLLOWING && *obstacle &&
             rep->now_ns - rep->following.caught_up_ns > group_timeout_ns(group) / 2)
        snprintf(text, size, "no link with the primary%s: %.170s",
                 group_record_is_in_sync(&group->record, group->self.node.disk)
                     ? ""
                     : ", and this node is not in sync",
                 obstacle);
}

static void describe_member(const struct rep *rep, const struct group_member *member,
                            struct member_view *view)
{
    const struct group *group = &rep->group;
    *view = (struct member_view){.address = member->address,
                                 .is_self = member->disk == group->self.node.disk,
                                 .is_primary = member->disk == group->record.primary_disk,
                                 .is_in_sync = member->is_in_sync};
    const struct group_peer *peer = group_leads(group) ? primary_peer(group, member->disk) : NULL;
    if (peer) {
        const struct follower *follower = &rep->leading.followers[peer - group->peers];
        view->is_linked = peer->is_linked;
        view->acked_epoch = peer->acked_epoch;
        view->lag_ns = peer->is_linked && peer->acked_epoch < rep->history.last_epoch
                           ? rep->now_ns - follower->mark_ns
                           : 0;
    } else if (following_hears_primary(rep)) {
        view->is_linked = view->is_primary;
        for (size_t i = 0; i < GROUP_MEMBERS_MAX; i++)
            view->is_linked |= rep->following.heartbeat.linked_disks[i] == member->disk;
    } else {
        view->is_linked = view->is_self && group_leads(group);
    }
}

static void describe(const struct rep *rep, struct group_view *view)
{
    const struct group *group = &rep->group;
    const struct following *following = &rep->following;
    *view = (struct group_view){.cluster = group->record.cluster,
                                .term = group->record.term,
                                .disk = group->self.node.disk,
                                .run = group->self.node.run,
                                .hears_primary =
                                    following_hears_primary(rep) && following->plan == LINK_PLAN_FOLLOW,
                                .epoch = rep->history.last_epoch,
                                .takeovers = rep->takeovers,
                                .is_arbiter_well = group_is_arbiter_well(group),
                                .member_count = group->record.member_count};
    if (!group_leads(group)) {
        uint64_t known = MAX(following->committed_epoch, following->heartbeat.committed_epoch);
        view->lag_epochs = known - MIN(known, following->applied_epoch);
        view->lag_ns = rep->now_ns - following->caught_up_ns;
    }
    for (unsigned i = 0; i < view->member_count; i++) {
        struct member_view *member = &view->members[i];
        describe_member(rep, &group->record.members[i], member);
        if (group_leads(group) && member->is_linked && !member->is_self) {
            view->lag_epochs = MAX(view->lag_epochs, view->epoch - member->acked_epoch);
            view->lag_ns = MAX(view->lag_ns, member->lag_ns);
        }
    }
    describe_trouble(rep, view->trouble, sizeof view->trouble);
}

static bool is_in_sync_at(const struct group_view *view, const struct node_address *address)
{
    for (unsigned i = 0; i < view->member_count; i++)
        if (view->members[i].is_in_sync && node_address_equals(&view->members[i].address, address))
            return true;
    return false;
}

static void log_changes(const struct group_view *before, const struct group_view *view)
{
    if (strcmp(before->trouble, view->trouble) != 0)
        log_line(*view->trouble ? LOG_LEVEL_WARNING : LOG_LEVEL_NOTICE, "%s%s",
                 *view->trouble ? "" : "this trouble has ended: ",
                 *view->trouble ? view->trouble : before->trouble);
    for (const struct member_view *member = view->members; member < view->members + view->member_count;
         member++)
        if (member->is_in_sync && !is_in_sync_at(before, &member->address))
            log_notice("%s is in sync", member->address.text);
    for (const struct member_view *member = before->members; member < before->members + before->member_count;
         member++)
        if (member->is_in_sync && !is_in_sync_at(view, &member->address))
            log_warning("%s is no longer in sync", member->address.text);
}

/* Clients ask for the new primary as soon as they hear this, so it waits until that one serves. */
static void announce_primary(struct rep *rep, struct group_view *view)
{
    const struct member_view *primary = group_view_primary(view);
    struct node_address *known = &view->last_serving;
    if (!primary || node_address_equals(&primary->address, known) ||
        !(view->hears_primary || (primary->is_self && membership_serves_as_primary(rep->membership))))
        return;
    if (*known->text) {
        struct primary_change *change = memory_need(sizeof *change);
        *change = (struct primary_change){*known, primary->address};
        group_signal_post(&rep->block, rep->pipeline->lasting.main,
                          (struct group_signal){.kind = SIGNAL_PRIMARY_CHANGED, .change = change});
    }
    *known = primary->address;
}

void showing_publish(struct rep *rep)
{
    struct group_view view;
    describe(rep, &view);
    log_changes(&rep->shown.view, &view);
    view.last_serving = rep->shown.view.last_serving;
    membership_show(rep->membership, &view);
    announce_primary(rep, &view);
    rep->shown.view = view;
    const struct group *group = &rep->group;
    bool is_settled = group_leads(group) ? atomic_load(&rep->membership->stance) == STANCE_LEADS
                                         : atomic_load(&rep->membership->has_joined) && view.hears_primary &&
                                               group_record_is_in_sync(&group->record, group->self.node.disk);
    is_settled &= !rep->shards || (rep->shards->report.data.owned.map_id && shards_is_duty_done(rep->shards));
    if (atomic_load(&rep->membership->is_settled) != is_settled)
        atomic_store(&rep->membership->is_settled, is_settled);
}
