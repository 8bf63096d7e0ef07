#include "blocks/rep/leading.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/memory.h"
#include "blocks/rep/rep.h"
#include "blocks/rep/showing.h"
#include "cluster/primary.h"
#include "signals/durable_signal.h"

/* What a follower may have been sent, and not yet have stored. It stores only whole epochs. */
#define WINDOW_BYTES (8 * MIB)
/* After a copy, a node loads it before it comes back for the redo. */
#define KEEP_REDO_NS (1800 * NS_PER_SECOND)
/* A follower learns of a commit with the next epoch. If none comes this soon, a heartbeat tells it. */
#define TELL_COMMIT_AFTER_NS NS_PER_MS

enum { WINDOW_EPOCHS = 4096 };

static struct group_peer *peer_of(struct rep *rep, const struct follower *follower)
{
    return &rep->group.peers[follower - rep->leading.followers];
}

static struct follower *follower_on(struct rep *rep, const struct link *link)
{
    for (size_t i = 0; i < GROUP_MEMBERS_MAX; i++)
        if (rep->leading.followers[i].link == link)
            return &rep->leading.followers[i];
    return NULL;
}

static uint64_t committed_epoch(const struct rep *rep)
{
    return MIN(rep->group.replicated_epoch, atomic_load(&rep->pipeline->durability.epochs.on_disk));
}

void leading_on_epoch(struct rep *rep, struct io_job *epoch)
{
    size_t bytes = 0;
    const struct redo_part *part;
    STAILQ_FOREACH (part, &epoch->parts, in_epoch)
        bytes += part->records.length;
    rep->leading.shipped = epoch;
    rep->leading.previous_epoch = rep->history.last_epoch;
    rep->history.last_epoch = epoch->epoch;
    rep->last_unix_ms = epoch->unix_ms;
    if (!group_leads(&rep->group))
        return;
    primary_on_shipped(&rep->group, epoch->epoch, bytes, rep->now_ns);
    rep->leading.hangs_at_ns = rep->group.overdue_at_ns;
}

bool leading_sync_hangs(const struct rep *rep)
{
    return group_leads(&rep->group) && rep->leading.hangs_at_ns && rep->now_ns >= rep->leading.hangs_at_ns &&
           atomic_load(&rep->pipeline->durability.epochs.written) < rep->history.last_epoch;
}

void leading_on_job_done(struct io_job *job)
{
    struct follower *follower = CONTAINER_OF(job->feed_to_node, struct follower, feed);
    follower->job = NULL;
    follower->needed_position = feed_position(&follower->feed);
    follower->needs_copy = job->status == BATON_CHANGES_LOST;
    if (follower->link && job->has_failed) {
        link_refuse(follower->link, false, "%s%s",
                    follower->needs_copy ? "it needs a whole copy, since " : "", job->failure.message);
    } else if (follower->link) {
        follower->sent_bytes += follower->feed.record_bytes;
        follower->has_whole_copy = job->task == IO_FEED_COPY && follower->feed.is_at_head;
        link_queue(follower->link, &job->bytes);
    }
    rep_destroy_job(job);
}

static void on_join(struct rep *rep, struct link *link, struct link_message *message)
{
    if (link->join || follower_on(rep, link)) {
        link_break(link, "it has asked to join twice");
        return;
    }
    link->join = memory_need(sizeof *link->join);
    if (link_take_fields(link, message, link->join, sizeof *link->join) &&
        !history_is_sound(&link->join->history))
        link_break(link, "its request to join is malformed");
    if (link->join->term > rep->group.record.term)
        group_refresh(&rep->group);
}

static void on_ack(struct rep *rep, struct follower *follower, const struct link_ack *ack)
{
    if (ack->synced_epoch > rep->history.last_epoch || ack->stored_bytes > follower->sent_bytes) {
        link_break(follower->link, "it acknowledges what it was never sent");
        return;
    }
    struct group_peer *peer = peer_of(rep, follower);
    follower->stored_bytes = ack->stored_bytes;
    peer->is_unfit = ack->is_unfit || follower->plan != LINK_PLAN_FOLLOW;
    primary_on_ack(&rep->group, peer, follower->plan == LINK_PLAN_FOLLOW ? ack->synced_epoch : 0,
                   ack->heartbeat_ns, rep->now_ns);
}

void leading_on_message(struct rep *rep, struct link *link, struct link_message *message)
{
    struct follower *follower = group_leads(&rep->group) ? follower_on(rep, link) : NULL;
    struct link_ack ack;
    if (message->type == LINK_JOIN) {
        on_join(rep, link, message);
    } else if (follower && message->type == LINK_ACK && link_take_fields(link, message, &ack, sizeof ack)) {
        on_ack(rep, follower, &ack);
    } else if (follower && message->type == LINK_GOODBYE) {
        peer_of(rep, follower)->is_unfit = true;
        link_break(link, "it is stopping");
    }
}

void leading_on_closed(struct rep *rep, struct link *link)
{
    struct follower *follower = follower_on(rep, link);
    if (!follower) {
        if (link->is_closing && rep->has_loaded && showing_may_warn(rep))
            log_warning("a link from another node was refused: %s", link->cause.message);
        return;
    }
    if (group_leads(&rep->group) && follower->plan == LINK_PLAN_FOLLOW)
        log_warning("the link with %s has ended: %s", link->peer_hello.node.address.text,
                    link->cause.message);
    primary_on_unlinked(peer_of(rep, follower));
    follower->link = NULL;
    follower->left_ns = rep->now_ns;
}

static enum link_plan plan_for(const struct rep *rep, const struct follower *follower,
                               const struct link_join *join)
{
    struct common_past common = history_compare(&rep->history, &join->history);
    if (!common.exists || follower->needs_copy)
        return LINK_PLAN_COPY;
    if (join->history.last_epoch <= common.epoch)
        return LINK_PLAN_FOLLOW;
    return common.epoch >= join->checkpoint_epoch ? LINK_PLAN_CUT : LINK_PLAN_COPY;
}

static void forget(struct follower *follower)
{
    feed_close(&follower->feed);
    *follower = (struct follower){0};
}

static void welcome(struct rep *rep, struct link *link, struct follower *follower)
{
    const struct node_identity *node = &link->peer_hello.node;
    if (follower->disk != node->disk)
        forget(follower);
    struct link_welcome answer = {plan_for(rep, follower, link->join), rep->history};
    if (answer.plan == LINK_PLAN_FOLLOW)
        feed_resume(&follower->feed, link->join->history.last_epoch);
    else
        feed_close(&follower->feed);
    *follower = (struct follower){.disk = node->disk,
                                  .link = link,
                                  .plan = answer.plan,
                                  .feed = follower->feed,
                                  .needed_position = feed_position(&follower->feed),
                                  .mark_epoch = rep->history.last_epoch,
                                  .mark_ns = rep->now_ns,
                                  .lag_ns = CLOCK_NEVER};
    LINK_SEND(link, LINK_WELCOME, answer);
    log_notice("%s joins at epoch %" PRIu64 ", and %s", node->address.text, link->join->history.last_epoch,
               answer.plan == LINK_PLAN_FOLLOW ? "follows from there"
               : answer.plan == LINK_PLAN_CUT  ? "first drops its last epochs, which were never committed"
                                               : "gets a copy of all data");
    free(link->join);
    link->join = NULL;
}

/* A joiner may get the place of a follower that has left, so it waits while io still reads for one. */
static bool reads_for_absent_node(const struct leading *leading)
{
    for (size_t i = 0; i < GROUP_MEMBERS_MAX; i++)
        if (leading->followers[i].job && !leading->followers[i].link)
            return true;
    return false;
}

static bool is_address_taken(const struct group *group, const struct node_identity *node)
{
    for (const struct group_peer *peer = group->peers; peer < group->peers + GROUP_MEMBERS_MAX; peer++)
        if (peer->is_linked && peer->node.disk != node->disk &&
            node_address_equals(&peer->node.address, &node->address))
            return true;
    return false;
}

/* A disk that has gone back, as to a snapshot, must be out of sync before it is trusted again. */
static void admit(struct rep *rep, struct link *link)
{
    struct group *group = &rep->group;
    const struct node_identity *node = &link->peer_hello.node;
    struct group_peer *peer = NULL;
    if (is_address_taken(group, node)) {
        link_refuse(link, false, "another node has the same AdvertiseAddress, %s", node->address.text);
    } else if (group_record_is_in_sync(&group->record, node->disk) &&
               link->join->history.last_epoch < group->replicated_epoch) {
        primary_peer(group, node->disk)->is_unfit = true;
        link_refuse(link, false,
                    "the joining node has lost writes that it had acknowledged, as when a disk goes back to "
                    "a snapshot; it can join once the group counts it as out of sync");
    } else if ((peer = primary_on_join(group, node, rep->now_ns))) {
        welcome(rep, link, &rep->leading.followers[peer - group->peers]);
    } else {
        link_refuse(link, false, "the group has %d members already; see `baton cluster remove`",
                    GROUP_MEMBERS_MAX);
    }
}

static void answer_join(struct rep *rep, struct link *link)
{
    struct group *group = &rep->group;
    const struct node_identity *node = &link->peer_hello.node;
    struct group_peer *peer = primary_peer(group, node->disk);
    struct link *earlier = peer ? rep->leading.followers[peer - group->peers].link : NULL;
    bool shares_disk_id = earlier && !node_address_equals(&peer->node.address, &node->address);
    if (node->disk == group->self.node.disk || shares_disk_id) {
        link_refuse(link, !shares_disk_id || rep->now_ns - earlier->heard_ns < 2 * group_beat_ns(group),
                    SAME_DISK_ID_FORMAT,
                    shares_disk_id ? peer->node.address.text : group->self.node.address.text);
    } else if (node_address_equals(&node->address, &group->self.node.address)) {
        link_refuse(link, true, "the primary has the same AdvertiseAddress, %s", node->address.text);
    } else if (link->join->term < group->record.term || group->role == GROUP_FOLLOWING) {
        if (link->join->term <= group->record.term)
            link_break(link, "this node is not the primary of that term");
    } else if (earlier) {
        link_break(earlier, "it has joined anew");
    } else if (link->join->term == group->record.term && group_leads(group) &&
               !reads_for_absent_node(&rep->leading)) {
        admit(rep, link);
    }
}

static void measure_lag(struct rep *rep, struct follower *follower)
{
    struct group_peer *peer = peer_of(rep, follower);
    if (peer->acked_epoch >= follower->mark_epoch) {
        bool has_all = peer->acked_epoch == rep->history.last_epoch;
        follower->lag_ns = has_all ? 0 : rep->now_ns - follower->mark_ns;
        follower->mark_epoch = rep->history.last_epoch;
        follower->mark_ns = rep->now_ns;
    }
    if (MAX(follower->lag_ns, rep->now_ns - follower->mark_ns) < group_timeout_ns(&rep->group) / 2)
        primary_on_caught_up(&rep->group, peer, rep->now_ns);
}

void leading_admit(struct rep *rep)
{
    struct link *link;
    TAILQ_FOREACH (link, &rep->links, in_all)
        if (link->join && !link_is_ending(link))
            answer_join(rep, link);
    for (size_t i = 0; i < GROUP_MEMBERS_MAX && group_leads(&rep->group); i++)
        if (rep->leading.followers[i].link && rep->leading.followers[i].plan == LINK_PLAN_FOLLOW)
            measure_lag(rep, &rep->leading.followers[i]);
    if (atomic_load(&rep->membership->stance) == STANCE_DRAINED &&
        atomic_load(&rep->membership->wanted_stance) == STANCE_DRAINS)
        primary_on_drained(&rep->group, rep->now_ns);
}

static void send_from_memory(struct rep *rep, struct follower *follower)
{
    const struct io_job *epoch = rep->leading.shipped;
    struct link_piece piece = {.epoch = epoch->epoch,
                               .previous_epoch = follower->feed.sent_epoch,
                               .committed_epoch = follower->told_epoch = committed_epoch(rep),
                               .unix_ms = epoch->unix_ms};
    struct buffer messages = {0};
    const struct redo_part *part;
    STAILQ_FOREACH (part, &epoch->parts, in_epoch) {
        piece.flags = STAILQ_NEXT(part, in_epoch) ? 0 : LINK_PIECE_ENDS_CHUNK;
        link_wire_write_pieces(&messages, LINK_EPOCH, piece, buffer_bytes(&part->records));
        follower->sent_bytes += part->records.length;
    }
    link_queue(follower->link, &messages);
    feed_resume(&follower->feed, epoch->epoch);
    follower->needed_position = UINT64_MAX;
}

static void read_files(struct rep *rep, struct follower *follower, enum io_task task)
{
    follower->feed.committed_epoch = committed_epoch(rep);
    follower->job = rep_create_job(rep, task);
    follower->job->feed_to_node = &follower->feed;
    rep_submit(rep, follower->job);
}

/* A node that is waited for has writes that were acknowledged, so it must not replace them by a copy. */
static void feed(struct rep *rep, struct follower *follower)
{
    const struct group_peer *peer = peer_of(rep, follower);
    const struct feed *feed = &follower->feed;
    if (follower->job || follower->link->is_closing ||
        (follower->sent_bytes - follower->stored_bytes > WINDOW_BYTES && !feed->is_inside_epoch))
        return;
    if (follower->plan == LINK_PLAN_COPY && !peer->is_awaited && !follower->has_whole_copy)
        read_files(rep, follower, IO_FEED_COPY);
    if (follower->plan != LINK_PLAN_FOLLOW || feed->sent_epoch == rep->history.last_epoch)
        return;
    if (rep->leading.shipped && feed->sent_epoch == rep->leading.previous_epoch && !feed->is_inside_epoch)
        send_from_memory(rep, follower);
    else if (peer->acked_epoch + WINDOW_EPOCHS > feed->sent_epoch)
        read_files(rep, follower, IO_FEED_EPOCHS);
}

static uint64_t beat(struct rep *rep, struct follower *follower, bool has_news)
{
    struct link_heartbeat heartbeat = {rep->now_ns, rep->group.revision, committed_epoch(rep), {0}};
    uint64_t due_ns =
        has_news || !follower->heartbeat_ns ? 0 : follower->heartbeat_ns + group_beat_ns(&rep->group);
    uint64_t tell_ns = rep->leading.replicated_ns + TELL_COMMIT_AFTER_NS;
    if (follower->told_epoch < rep->group.replicated_epoch && !rep->leading.shipped)
        due_ns = MIN(due_ns, follower->told_epoch < heartbeat.committed_epoch
                                 ? tell_ns
                                 : rep->now_ns + TELL_COMMIT_AFTER_NS);
    if (rep->now_ns < due_ns)
        return due_ns;
    for (size_t i = 0; i < GROUP_MEMBERS_MAX; i++)
        heartbeat.linked_disks[i] = rep->leading.followers[i].link ? rep->leading.followers[i].disk : 0;
    LINK_SEND(follower->link, LINK_HEARTBEAT, heartbeat);
    follower->heartbeat_ns = rep->now_ns;
    follower->told_epoch = heartbeat.committed_epoch;
    return rep->now_ns + (heartbeat.committed_epoch < rep->group.replicated_epoch
                              ? TELL_COMMIT_AFTER_NS
                              : group_beat_ns(&rep->group));
}

static uint64_t serve(struct rep *rep, struct follower *follower)
{
    const struct group *group = &rep->group;
    if (group->role == GROUP_HANDING_OVER && !rep->leading.has_released)
        link_send_bare(follower->link, LINK_RELEASE);
    if (!group_leads(group)) {
        if (group->role != GROUP_HANDING_OVER)
            link_break(follower->link, "this node is no longer the primary");
        return CLOCK_NEVER;
    }
    feed(rep, follower);
    return group_sends_heartbeats(group) ? beat(rep, follower, rep->leading.told_revision != group->revision)
                                         : CLOCK_NEVER;
}

static void keep_redo_for_followers(struct rep *rep)
{
    uint64_t position = rep->shards ? giving_needed_position(&rep->shards->giving) : UINT64_MAX;
    for (struct follower *follower = rep->leading.followers;
         follower < rep->leading.followers + GROUP_MEMBERS_MAX; follower++) {
        if (!follower->disk)
            continue;
        bool is_away = !follower->link && !follower->job;
        if (is_away && (follower->feed.copy || rep->now_ns - follower->left_ns > KEEP_REDO_NS ||
                        peer_of(rep, follower)->node.disk != follower->disk))
            forget(follower);
        else
            position = MIN(position, follower->needed_position);
    }
    counter_set(&rep->pipeline->durability.fed_from, position);
}

/* It asks for a drain only once the pipeline leads. Otherwise the STANCE_DRAINED of an earlier drain could be
 * taken for the end of this one. */
static void choose_stance(struct rep *rep)
{
    const struct group *group = &rep->group;
    if (group->role == GROUP_HANDING_OVER || group_has_ended(group))
        return;
    bool is_giving_way = group->role == GROUP_DRAINING || rep->orders.has_begun_leaving;
    if (!group_leads(group))
        rep_want_stance(rep, STANCE_FOLLOWS);
    else if (is_giving_way && atomic_load(&rep->membership->stance) == STANCE_LEADS)
        rep_want_stance(rep, STANCE_DRAINS);
    else if (!is_giving_way || atomic_load(&rep->membership->wanted_stance) == STANCE_FOLLOWS)
        rep_want_stance(rep, STANCE_LEADS);
}

uint64_t leading_advance(struct rep *rep)
{
    struct leading *leading = &rep->leading;
    const struct group *group = &rep->group;
    uint64_t due_ns = CLOCK_NEVER;
    for (size_t i = 0; i < GROUP_MEMBERS_MAX; i++) {
        uint64_t next_ns = leading->followers[i].link ? serve(rep, &leading->followers[i]) : CLOCK_NEVER;
        due_ns = MIN(due_ns, next_ns);
    }
    leading->has_released = group->role == GROUP_HANDING_OVER;
    leading->told_revision = group->revision;
    if (leading->shipped && group->replicated_epoch == leading->shipped->epoch) {
        durable_signal_post(&rep->block, rep->pipeline->lasting.log,
                            (struct durable_signal){.kind = SIGNAL_SHIPPED, .job = leading->shipped});
        leading->shipped = NULL;
        leading->replicated_ns = rep->now_ns;
        due_ns = MIN(due_ns, rep->now_ns + TELL_COMMIT_AFTER_NS);
    }
    keep_redo_for_followers(rep);
    choose_stance(rep);
    return due_ns;
}

void leading_destroy(struct leading *leading)
{
    for (size_t i = 0; i < GROUP_MEMBERS_MAX; i++)
        feed_close(&leading->followers[i].feed);
}
