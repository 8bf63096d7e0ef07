#include "cluster/group.h"

#include <inttypes.h>

#include "cluster/primary.h"

/* The quarter is for clocks that run at different rates. */
static uint64_t promise_ns(uint64_t timeout_ns)
{
    return timeout_ns + timeout_ns / 4;
}

void group_init(struct group *group, const struct group_self *self, uint64_t now_ns)
{
    *group = (struct group){.self = *self, .copies_min = 1, .advanced_ns = now_ns};
}

static bool names_self(const struct group *group)
{
    return group->record.primary_disk == group->self.node.disk &&
           group->record.primary_run == group->self.node.run;
}

/* An arbiter that has lost its data, or gone back to older data, must not decide who has the latest, even
 * once its revision has caught up. A primary that waits for nobody knows that nobody may succeed it. */
static bool follows_from_known_record(const struct group *group, const struct arbiter_answer *answer)
{
    const struct group_record *known = &group->record, *record = &answer->record;
    if (!answer->revision)
        return !group->revision && !group->self.cluster;
    if (group->self.cluster && record->cluster != group->self.cluster)
        return false;
    if (!group->revision)
        return !group->self.cluster || record->term >= group->self.last_term;
    if (record->forced_ms > known->forced_ms)
        return true;
    if (answer->arbiter_id != group->arbiter_id)
        return false;
    if (answer->revision == group->revision)
        return group_record_equals(record, known);
    bool has_no_successor = group_leads(group) && primary_lease_end_ns(group) == CLOCK_NEVER;
    return !group->is_record_lost && answer->revision > group->revision &&
           record->cluster == known->cluster && record->term >= known->term &&
           (record->term == known->term || !has_no_successor);
}

/* Whether a record that it can't trust has made another node serve in this one's place. An empty node that
 * has founded a cluster by itself is no reason to fall silent. */
static bool shows_rival(const struct group *group, const struct arbiter_answer *answer)
{
    const struct group_record *known = &group->record, *record = &answer->record;
    if (!group_leads(group) || !answer->revision)
        return false;
    if (record->cluster != known->cluster)
        return record->forced_ms > known->forced_ms;
    bool has_moved =
        group->is_record_lost && group->arbiter_revision && answer->revision > group->arbiter_revision;
    return record->primary_disk != known->primary_disk && (has_moved || record->term >= known->term);
}

/* Data with no cluster's id belongs if its disk is in sync: the founder may have died before it stored the
 * id. */
static bool belongs(struct group *group, const struct group_record *record)
{
    const struct group_self *self = &group->self;
    if (self->cluster && self->cluster != record->cluster)
        return failure_set(&group->refusal,
                           "it holds the data of cluster %016" PRIx64 ", but the group's is %016" PRIx64,
                           self->cluster, record->cluster);
    return self->cluster || !self->has_data || group_record_is_in_sync(record, self->node.disk) ||
           failure_set(&group->refusal,
                       "it holds data of its own, and the group has been founded with other data");
}

static void begin_following(struct group *group, uint64_t now_ns)
{
    group->role = GROUP_FOLLOWING;
    bool was_primary = group->record.primary_disk == group->self.node.disk;
    group->suspect_at_ns = was_primary ? 0 : now_ns + promise_ns(group_timeout_ns(group));
}

static void follow_record(struct group *group, bool has_new_term, uint64_t now_ns)
{
    bool was_named = group->role != GROUP_SEEKING && group->role != GROUP_FOLLOWING;
    if (!was_named && names_self(group)) {
        group->role = GROUP_TAKING_OVER;
    } else if (names_self(group)) {
        primary_follow_record(group, now_ns);
    } else if (was_named && group->role != GROUP_HANDING_OVER) {
        group->role = GROUP_DEPOSED;
    } else if (has_new_term) {
        primary_forget_all(group);
        begin_following(group, now_ns);
    }
}

static void take_record(struct group *group, const struct arbiter_answer *answer, uint64_t now_ns)
{
    /* Rule 10. A node that has never been in a cluster has made no promise. */
    if (!group->revision && group->self.cluster)
        group->promise_end_ns =
            group->self.started_ns +
            promise_ns(MAX(answer->record.timeout_ms, group->self.timeout_ms) * NS_PER_MS);
    bool has_new_term = !group->revision || answer->record.term != group->record.term;
    group->record = answer->record;
    group->revision = answer->revision;
    group->arbiter_id = answer->arbiter_id;
    if (has_new_term || group->record.forced_ms >= group->forced_ms)
        group->forced_ms = 0;
    follow_record(group, has_new_term, now_ns);
}

void group_on_answer(struct group *group, const struct arbiter_answer *answer, uint64_t now_ns)
{
    group->is_calling = false;
    group->is_arbiter_silent = answer->has_failed;
    if (group->read_at_ns == CLOCK_NEVER || answer->has_failed)
        group->read_at_ns = now_ns + (answer->has_failed ? group_beat_ns(group) : group_timeout_ns(group));
    if (answer->has_failed || group_has_ended(group))
        return;
    if (!group->revision && answer->revision && !belongs(group, &answer->record)) {
        group->role = GROUP_REFUSED;
        return;
    }
    bool is_lost = !follows_from_known_record(group, answer);
    group->has_rival = is_lost && (group->has_rival || shows_rival(group, answer));
    group->arbiter_revision = answer->revision;
    group->is_record_lost = is_lost;
    if (!is_lost && answer->revision &&
        (answer->revision != group->revision || answer->record.forced_ms > group->record.forced_ms))
        take_record(group, answer, now_ns);
}

void group_refresh(struct group *group)
{
    if (group_is_arbiter_well(group))
        group->read_at_ns = 0;
}

void group_promise(struct group *group, uint64_t now_ns)
{
    require(group->role == GROUP_FOLLOWING);
    group->suspect_at_ns = now_ns + promise_ns(group_timeout_ns(group));
    group->promise_end_ns = MAX(group->promise_end_ns, group->suspect_at_ns);
}

/* A primary has outwaited all leases of earlier terms, so no other promise matters any more. */
void group_on_release(struct group *group)
{
    group->promise_end_ns = 0;
}

/* Rule 9. */
bool group_may_lead(const struct group *group, uint64_t now_ns)
{
    return group->role == GROUP_TAKING_OVER && now_ns >= group->promise_end_ns;
}

void group_lead(struct group *group, uint64_t last_epoch, uint64_t now_ns)
{
    require(group_may_lead(group, now_ns));
    group->role = GROUP_LEADING;
    group->self.cluster = group->record.cluster;
    group->shipped_epoch = group->replicated_epoch = last_epoch;
    primary_follow_record(group, now_ns);
}

void group_force(struct group *group, int64_t unix_ms)
{
    group->forced_ms = unix_ms ? MAX(unix_ms, group->record.forced_ms + 1) : 0;
}

/* Rules 3 and 4: a new term, in which only its own copy counts. */
static void propose_self(const struct group *group, struct group_record *next)
{
    next->term++;
    next->primary_disk = group->self.node.disk;
    next->primary_run = group->self.node.run;
    next->timeout_ms = group->self.timeout_ms;
    for (unsigned i = 0; i < next->member_count; i++)
        next->members[i].is_in_sync = false;
    /* In a full group, the last member makes room. */
    if (!group_record_enrol(next, &group->self.node))
        next->member_count--;
    group_record_enrol(next, &group->self.node)->is_in_sync = true;
}

/* Without a record, nobody knows the last term. The Unix time is above any that another node can have seen.
 * A node with no data founds another cluster, so that it can wipe out nobody's. */
static void propose_by_force(const struct group *group, struct group_record *next)
{
    next->forced_ms = group->forced_ms;
    if (names_self(group) && !group->has_rival)
        return;
    next->cluster = group->self.cluster ? group->self.cluster : group->self.new_cluster;
    next->term = MAX(next->term, group->self.last_term);
    if (group->is_record_lost)
        next->term = MAX(next->term, (uint64_t)group->forced_ms / 1000);
    propose_self(group, next);
    /* It needs a term above its rival's, and only a new run can begin a term. So it names a run that is not
     * its own, is deposed by that, and takes over when it has loaded again. */
    if (group->has_rival)
        next->primary_run = ~next->primary_run;
}

/* One that hangs gives the others a head start. */
static uint64_t take_over_at_ns(const struct group *group)
{
    if (group->role != GROUP_FOLLOWING || group->may_not_take_over ||
        !group_record_is_in_sync(&group->record, group->self.node.disk))
        return CLOCK_NEVER;
    uint64_t head_start_ns = group->is_stalled ? 2 * group_timeout_ns(group) : 0;
    return MAX(MAX(group->suspect_at_ns, group->promise_end_ns) + head_start_ns, group->grace_end_ns);
}

static bool propose(struct group *group, uint64_t now_ns, struct group_record *next)
{
    *next = group->record;
    if (group->forced_ms) {
        propose_by_force(group, next);
        return true;
    }
    if (group->is_record_lost)
        return false;
    if (group->role == GROUP_SEEKING) {
        next->cluster = group->self.new_cluster;
        next->term = group->self.last_term;
    } else if (group->role != GROUP_FOLLOWING) {
        return primary_propose(group, now_ns, next);
    } else if (now_ns < take_over_at_ns(group)) {
        return false;
    }
    propose_self(group, next);
    return true;
}

/* The record is read once in a timeout. A follower that has missed a few heartbeats reads it once in a beat,
 * to find the next primary. */
static uint64_t read_due_ns(const struct group *group, uint64_t now_ns)
{
    uint64_t timeout_ns = group_timeout_ns(group), beat_ns = group_beat_ns(group);
    bool is_searching = group->role == GROUP_FOLLOWING && !group->is_arbiter_silent &&
                        now_ns + timeout_ns - 2 * beat_ns > group->promise_end_ns;
    return is_searching ? group->read_at_ns - MIN(group->read_at_ns, timeout_ns - beat_ns)
                        : group->read_at_ns;
}

static void choose_call(struct group *group, uint64_t now_ns, struct group_call *call)
{
    bool has_read = group->role != GROUP_SEEKING || group->read_at_ns;
    call->revision = group->arbiter_revision;
    if (has_read && !group->is_arbiter_silent && propose(group, now_ns, &call->record))
        call->kind = GROUP_SWAP;
    else if (now_ns >= read_due_ns(group, now_ns))
        call->kind = GROUP_READ;
    else
        return;
    group->is_calling = true;
    group->read_at_ns = CLOCK_NEVER;
}

uint64_t group_advance(struct group *group, uint64_t now_ns, struct group_call *call)
{
    call->kind = GROUP_NO_CALL;
    if (group_has_ended(group))
        return CLOCK_NEVER;
    uint64_t timeout_ns = group_timeout_ns(group);
    if (now_ns - group->advanced_ns > timeout_ns / 2 || (group->is_stalled && group_leads(group)))
        group->grace_end_ns = now_ns + timeout_ns / 2;
    group->advanced_ns = now_ns;
    if (group_leads(group))
        primary_advance(group, now_ns);
    if (!group->is_calling)
        choose_call(group, now_ns, call);
    uint64_t due_ns = group->role == GROUP_TAKING_OVER ? group->promise_end_ns : take_over_at_ns(group);
    return MIN(due_ns > now_ns ? due_ns : CLOCK_NEVER, now_ns + group_beat_ns(group) / 2);
}
