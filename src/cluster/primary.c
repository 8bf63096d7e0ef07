#include "cluster/primary.h"

/* A disk may take this many timeouts for an epoch, and more for a large one, before it counts as hung. */
enum { TIMEOUTS_FOR_A_SYNC = 5, NS_FOR_A_BYTE = 100, TIMEOUTS_FOR_A_DRAIN = 2 };

#define FOR_EACH_PEER(peer, group)                                         \
    for (struct group_peer * (peer) = (struct group_peer *)(group)->peers; \
         (peer) < (group)->peers + GROUP_MEMBERS_MAX; (peer)++)

struct group_peer *primary_peer(const struct group *group, uint64_t disk)
{
    FOR_EACH_PEER (peer, group)
        if (peer->node.disk == disk)
            return peer;
    return NULL;
}

static bool is_in_sync(const struct group *group, const struct group_peer *peer)
{
    return group_record_is_in_sync(&group->record, peer->node.disk);
}

/* Rule 2: a peer is a disk, wherever it is. */
static struct group_peer *place_for(struct group *group, uint64_t disk)
{
    struct group_peer *place = primary_peer(group, disk);
    if (place)
        return place;
    FOR_EACH_PEER (peer, group)
        if (!peer->is_linked && !peer->is_awaited && (!place || peer->heard_ns < place->heard_ns))
            place = peer;
    if (place)
        *place = (struct group_peer){.node.disk = disk};
    return place;
}

void primary_follow_record(struct group *group, uint64_t now_ns)
{
    if (group->role == GROUP_TAKING_OVER)
        return;
    if (group->role == GROUP_HANDING_OVER) {
        group->role = GROUP_LEADING;
        group->grace_end_ns = now_ns + group_timeout_ns(group);
        group->successor_disk = 0;
    }
    FOR_EACH_PEER (peer, group)
        peer->is_proposed = false;
    for (unsigned i = 0; i < group->record.member_count; i++) {
        const struct group_member *member = &group->record.members[i];
        if (!member->is_in_sync || member->disk == group->self.node.disk)
            continue;
        struct group_peer *peer = place_for(group, member->disk);
        require(peer);
        peer->heard_ns = peer->is_awaited ? peer->heard_ns : now_ns;
        peer->is_awaited = true;
    }
    if (!group_record_member(&group->record, group->unwanted_disk))
        group->unwanted_disk = 0;
}

void primary_forget_all(struct group *group)
{
    memset(group->peers, 0, sizeof group->peers);
    group->successor_disk = group->unwanted_disk = 0;
}

struct group_peer *primary_on_join(struct group *group, const struct node_identity *node, uint64_t now_ns)
{
    struct group_record trial = group->record;
    struct group_peer *peer = group_record_enrol(&trial, node) ? place_for(group, node->disk) : NULL;
    if (!peer)
        return NULL;
    peer->node = *node;
    peer->is_linked = true;
    peer->is_unfit = false;
    peer->acked_epoch = 0;
    peer->heard_ns = peer->is_awaited ? peer->heard_ns : now_ns;

    /* Its address has passed to another disk, so there is no point in waiting for the timeout. */
    FOR_EACH_PEER (other, group)
        other->is_unfit |=
            other != peer && !other->is_linked && node_address_equals(&other->node.address, &node->address);
    return peer;
}

void primary_on_unlinked(struct group_peer *peer)
{
    peer->is_linked = false;
}

/* Rule 8: the lease counts from the sending, since the backup's promise can't have begun before. */
void primary_on_ack(struct group *group, struct group_peer *peer, uint64_t epoch, uint64_t heartbeat_ns,
                    uint64_t now_ns)
{
    peer->acked_epoch = epoch;
    if (heartbeat_ns <= group->released_ns || heartbeat_ns > now_ns)
        return;
    peer->lease_end_ns = MAX(peer->lease_end_ns, heartbeat_ns + group_timeout_ns(group));
    peer->heard_ns = now_ns;
}

/* Rule 6. */
void primary_on_caught_up(struct group *group, struct group_peer *peer, uint64_t now_ns)
{
    if (group->role == GROUP_LEADING && !peer->is_unfit && group_is_arbiter_well(group) &&
        peer->lease_end_ns > now_ns + group_timeout_ns(group) / 2 &&
        peer->node.disk != group->unwanted_disk && !peer->is_awaited) {
        peer->is_awaited = true;
        group->overdue_at_ns = MAX(group->overdue_at_ns, now_ns + group_timeout_ns(group));
    }
}

void primary_on_shipped(struct group *group, uint64_t epoch, size_t bytes, uint64_t now_ns)
{
    require(group->replicated_epoch == group->shipped_epoch && epoch > group->shipped_epoch);
    group->shipped_epoch = epoch;
    group->overdue_at_ns = now_ns + TIMEOUTS_FOR_A_SYNC * group_timeout_ns(group) + bytes * NS_FOR_A_BYTE;
}

uint64_t primary_lease_end_ns(const struct group *group)
{
    uint64_t end_ns = group->has_rival ? 0 : CLOCK_NEVER;
    FOR_EACH_PEER (peer, group)
        if (peer->is_awaited)
            end_ns = MIN(end_ns, peer->lease_end_ns);
    return end_ns;
}

bool primary_lacks_copies(const struct group *group)
{
    return group_record_count_in_sync(&group->record) < group->copies_min;
}

/* Whether the peer is to be left out: it can't keep up, is being removed, or has been too slow. */
static bool is_given_up(const struct group *group, const struct group_peer *peer, uint64_t now_ns)
{
    bool is_overdue = group->replicated_epoch < group->shipped_epoch &&
                      peer->acked_epoch < group->shipped_epoch && now_ns >= group->overdue_at_ns;
    return peer->is_unfit || peer->node.disk == group->unwanted_disk ||
           (now_ns >= group->grace_end_ns &&
            (is_overdue || now_ns >= peer->heard_ns + group_timeout_ns(group)));
}

static bool may_succeed(const struct group *group, const struct group_peer *peer, uint64_t now_ns)
{
    return peer && peer->is_linked && is_in_sync(group, peer) && !is_given_up(group, peer, now_ns);
}

void primary_advance(struct group *group, uint64_t now_ns)
{
    bool has_all_acks = true;
    FOR_EACH_PEER (peer, group) {
        /* Rules 5 and 7. */
        if (!is_in_sync(group, peer) && !peer->is_proposed && is_given_up(group, peer, now_ns))
            peer->is_awaited = false;
        has_all_acks &= !peer->is_awaited || peer->acked_epoch >= group->shipped_epoch;
    }
    if (has_all_acks && !primary_lacks_copies(group))
        group->replicated_epoch = group->shipped_epoch;
    if (group->role == GROUP_DRAINING &&
        (now_ns >= group->drain_end_ns ||
         !may_succeed(group, primary_peer(group, group->successor_disk), now_ns))) {
        group->role = GROUP_LEADING;
        group->successor_disk = 0;
    }
}

static bool propose_successor(const struct group *group, struct group_record *next)
{
    const struct group_peer *successor = primary_peer(group, group->successor_disk);
    next->term++;
    next->primary_disk = successor->node.disk;
    next->primary_run = successor->node.run;
    return true;
}

/* True if the record has to be swapped for this peer's sake. */
static bool propose_for(struct group *group, struct group_peer *peer, uint64_t now_ns,
                        struct group_record *next)
{
    struct group_member *member = group_record_member(next, peer->node.disk);
    if (peer->is_awaited && is_given_up(group, peer, now_ns)) {
        /* Even if that changes nothing, the new revision ends an earlier swap's chance to land. */
        if (member)
            member->is_in_sync = false;
        return true;
    }
    if (!peer->is_linked || peer->node.disk == group->unwanted_disk)
        return false;
    bool is_news = !member || !node_address_equals(&member->address, &peer->node.address);
    if (is_news && !(member = group_record_enrol(next, &peer->node)))
        return false;
    if (member->is_in_sync || !peer->is_awaited || peer->acked_epoch < group->replicated_epoch)
        return is_news;
    return member->is_in_sync = peer->is_proposed = true;
}

/* A disk that has been replaced would otherwise stay a member for ever. */
static bool propose_to_drop_replaced(struct group_record *next)
{
    for (const struct group_member *member = next->members; member < next->members + next->member_count;
         member++) {
        if (!member->is_in_sync && group_record_member_at(next, member->address.text) != member) {
            group_record_remove(next, member->disk);
            return true;
        }
    }
    return false;
}

bool primary_propose(struct group *group, uint64_t now_ns, struct group_record *next)
{
    if (group->role == GROUP_HANDING_OVER)
        return propose_successor(group, next);
    if (!group_leads(group))
        return false;
    bool has_news = group->unwanted_disk != 0;
    FOR_EACH_PEER (peer, group)
        has_news |= propose_for(group, peer, now_ns, next);
    group_record_remove(next, group->unwanted_disk);
    return propose_to_drop_replaced(next) || has_news;
}

static bool check_arbiter(const struct group *group, struct failure *failure)
{
    return group_is_arbiter_well(group) ||
           failure_set(failure, "etcd %s, so the group can't change",
                       group->is_arbiter_silent ? "does not answer" : "has lost the group's record");
}

bool primary_switch_over(struct group *group, const char *address, uint64_t now_ns, struct failure *failure)
{
    require(group->role == GROUP_LEADING);
    if (!check_arbiter(group, failure))
        return false;
    FOR_EACH_PEER (peer, group) {
        if (may_succeed(group, peer, now_ns) &&
            (!*address || strcmp(address, peer->node.address.text) == 0)) {
            group->role = GROUP_DRAINING;
            group->successor_disk = peer->node.disk;
            group->drain_end_ns = now_ns + TIMEOUTS_FOR_A_DRAIN * group_timeout_ns(group);
            group_refresh(group);
            return true;
        }
    }
    return *address ? failure_set(failure, "%s is not a backup that is in sync", address)
                    : failure_set(
                          failure,
                          "no backup is in sync, so none can become the primary; see `baton cluster status`");
}

/* It must still have its leases, so that all replies so far are safe to send, however late. It also waits for
 * a fresh answer from the arbiter, since from here on the group would stand still without that. */
void primary_on_drained(struct group *group, uint64_t now_ns)
{
    if (group->role != GROUP_DRAINING || group->replicated_epoch < group->shipped_epoch ||
        group->is_calling || group->read_at_ns <= now_ns || !group_is_arbiter_well(group) ||
        primary_lease_end_ns(group) <= now_ns)
        return;
    group->role = GROUP_HANDING_OVER;
    group->released_ns = now_ns;
    FOR_EACH_PEER (peer, group)
        peer->lease_end_ns = 0;
}

bool primary_remove(struct group *group, const char *address, struct failure *failure)
{
    const struct group_member *member = group_record_member_at(&group->record, address);
    if (!member)
        return failure_set(failure, "the group has no member at %s", address);
    if (member->disk == group->self.node.disk)
        return failure_set(failure, "%s is the primary; use `baton cluster switchover` first", address);
    const struct group_peer *peer = primary_peer(group, member->disk);
    if (peer && peer->is_linked)
        return failure_set(failure, "%s is running, and would join again; stop it first", address);
    if (!check_arbiter(group, failure))
        return false;
    group->unwanted_disk = member->disk;
    return true;
}
