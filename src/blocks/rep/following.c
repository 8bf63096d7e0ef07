#include "blocks/rep/following.h"

#include <inttypes.h>

#include "base/log.h"
#include "blocks/rep/rep.h"
#include "signals/durable_signal.h"

/* While the ldms are this far behind, it syncs no more, and so holds the primary back. */
#define APPLYING_BYTES_MAX (32 * MIB)
#define REDIAL_NS_MAX (500 * NS_PER_MS)

/* The last epochs that it has loaded may never have been committed. So an empty job with the last one's
 * number waits in `synced`, and the node has not caught up until that has passed. */
void following_begin(struct rep *rep, uint64_t checkpoint_epoch)
{
    struct following *following = &rep->following;
    following->checkpoint_epoch = checkpoint_epoch;
    following->caught_up_ns = rep->now_ns;
    struct io_job *loaded = rep_create_job(rep, IO_WRITE_RECEIVED);
    loaded->epoch = rep->history.last_epoch;
    STAILQ_INSERT_TAIL(&following->synced, loaded, in_queue);
}

bool following_hears_primary(const struct rep *rep)
{
    const struct following *following = &rep->following;
    return following->heartbeat_ns && rep->now_ns - following->heartbeat_ns < group_timeout_ns(&rep->group);
}

void following_follow_record(struct rep *rep)
{
    struct following *following = &rep->following;
    if (following->link && following->term &&
        (rep->group.role != GROUP_FOLLOWING || rep->group.record.term != following->term)) {
        link_break(following->link, "the group has another primary");
        following->dial_at_ns = 0;
    }
}

static bool has_lost_files(const struct rep *rep)
{
    return atomic_load(&rep->pipeline->durability.space.has_lost_files);
}

bool following_disk_fails(const struct rep *rep)
{
    const struct following *following = &rep->following;
    return rep->group.role == GROUP_FOLLOWING &&
           (following->has_job_failed || has_lost_files(rep) ||
            (following->job && rep->now_ns - following->submitted_ns > group_timeout_ns(&rep->group)));
}

/* Rule 1: `last_epoch` moves only when io has synced. */
static void acknowledge(struct rep *rep, uint64_t heartbeat_ns)
{
    struct following *following = &rep->following;
    bool is_unfit = has_lost_files(rep) || following->plan != LINK_PLAN_FOLLOW;
    if (!is_unfit)
        following->acked_epoch = rep->history.last_epoch;
    struct link_ack ack = {heartbeat_ns, following->acked_epoch, following->stored_bytes, is_unfit};
    LINK_SEND(following->link, LINK_ACK, ack);
}

static void on_welcome(struct rep *rep, const struct link_welcome *welcome)
{
    struct following *following = &rep->following;
    struct ending *ending = rep_ending(rep);
    const char *primary = following->link->peer_hello.node.address.text;
    if (following->plan || !history_is_sound(&welcome->history) ||
        history_last_term(&welcome->history) != following->term) {
        link_break(following->link, "its answer to this node's join is malformed");
        return;
    }
    struct common_past common = history_compare(&rep->history, &welcome->history);
    bool has_common = common.exists && rep->group.self.cluster;
    if (welcome->plan == LINK_PLAN_COPY) {
        log_notice("the primary, %s, sends a copy of all data", primary);
        ending->cluster = rep->group.record.cluster;
        ending->history = welcome->history;
    } else if (welcome->plan == LINK_PLAN_CUT && has_common && common.epoch < rep->history.last_epoch) {
        log_notice("the primary, %s, does not have the epochs after %" PRIu64
                   "; this node drops them, and loads its files again",
                   primary, common.epoch);
        ending->kind = ENDING_CUT;
        ending->common = common;
        rep_want_stance(rep, STANCE_ENDS);
    } else if (welcome->plan == LINK_PLAN_FOLLOW && has_common && common.epoch == rep->history.last_epoch) {
        log_notice("following %s, the primary of term %" PRIu64 ", from epoch %" PRIu64, primary,
                   following->term, common.epoch);
        following->next_history = rep->history;
        history_adopt(&following->next_history, &welcome->history, common);
        following->must_store_history =
            history_last_term(&rep->history) != following->term || common.term != following->term;
    } else {
        link_break(following->link,
                   "the way in which it wants this node to catch up does not fit this node's redo");
        return;
    }
    following->plan = welcome->plan;
    following->received_epoch = rep->history.last_epoch;
}

static void on_heartbeat(struct rep *rep, const struct link_heartbeat *heartbeat)
{
    struct following *following = &rep->following;
    if (heartbeat->revision > rep->group.revision)
        group_refresh(&rep->group);
    following->heartbeat = *heartbeat;
    following->heartbeat_ns = rep->now_ns;
    *following->obstacle.message = '\0';
    if (following->plan == LINK_PLAN_FOLLOW)
        following->committed_epoch = MAX(following->committed_epoch, heartbeat->committed_epoch);
    /* This thread may have stood still since its round began, and the heartbeat be younger than that. */
    group_promise(&rep->group, rep_read_clock(rep));
    acknowledge(rep, heartbeat->sent_ns);
}

/* Takes the link's gathered records. */
static void add_to_next_job(struct rep *rep, enum io_task task, const struct link_piece *piece)
{
    struct following *following = &rep->following;
    struct buffer *records = &following->link->gathered;
    if (!following->next_job)
        following->next_job = rep_create_job(rep, task);
    struct io_job *job = following->next_job;
    struct received_epoch entry = {piece->epoch, piece->unix_ms, records->length};
    buffer_append_needed(&job->received, bytes_of(&entry, sizeof entry));
    if (!job->bytes.length)
        SWAP(job->bytes, *records);
    else if (records->data)
        buffer_append_needed(&job->bytes, buffer_bytes(records));
    buffer_free(records);
    job->epoch = piece->epoch;
    job->unix_ms = piece->unix_ms;
    job->is_last = piece->flags & LINK_PIECE_ENDS_COPY;
}

static void on_piece(struct rep *rep, struct link *link, struct link_message *message)
{
    struct following *following = &rep->following;
    struct link_piece piece;
    bool is_whole = link_gather(link, message, &piece), is_copy = message->type == LINK_COPY;
    if (link->is_broken)
        return;
    if (following->plan != (is_copy ? LINK_PLAN_COPY : LINK_PLAN_FOLLOW) ||
        (!is_copy &&
         (piece.previous_epoch != following->received_epoch || piece.epoch <= piece.previous_epoch))) {
        link_break(link, "epoch %" PRIu64 " does not follow what this node has", piece.epoch);
        return;
    }
    following->committed_epoch = MAX(following->committed_epoch, piece.committed_epoch);
    if (!is_whole)
        return;
    add_to_next_job(rep, is_copy ? IO_WRITE_COPY : IO_WRITE_RECEIVED, &piece);
    following->received_epoch = piece.epoch;
}

void following_on_message(struct rep *rep, struct link *link, struct link_message *message)
{
    struct following *following = &rep->following;
    union {
        struct link_welcome welcome;
        struct link_heartbeat heartbeat;
    } fields;
    if (!following->has_asked || rep_is_ending(rep) || (!following->plan && message->type != LINK_WELCOME))
        return;
    if (message->type == LINK_WELCOME && link_take_fields(link, message, &fields, sizeof fields.welcome)) {
        on_welcome(rep, &fields.welcome);
    } else if (message->type == LINK_HEARTBEAT &&
               link_take_fields(link, message, &fields, sizeof fields.heartbeat)) {
        on_heartbeat(rep, &fields.heartbeat);
    } else if (message->type == LINK_EPOCH || message->type == LINK_COPY) {
        on_piece(rep, link, message);
    } else if (message->type == LINK_RELEASE) {
        group_on_release(&rep->group);
    }
}

void following_on_final_refusal(struct rep *rep, const char *words)
{
    if (rep_is_ending(rep))
        return;
    rep_ending(rep)->kind = ENDING_REFUSED;
    failure_set(&rep_ending(rep)->refusal, "%s", words);
    rep_want_stance(rep, STANCE_ENDS);
}

void following_on_closed(struct rep *rep, struct link *link)
{
    struct following *following = &rep->following;
    bool was_refused_before_hello = link->was_refused && link->stage == LINK_AWAITS_HELLO;
    following->is_disk_id_unique |= !following->term && !was_refused_before_hello;
    if (following->term || was_refused_before_hello)
        following->obstacle = link->cause;
    if (following->next_job)
        rep_destroy_job(following->next_job);
    following->link = NULL;
    following->next_job = NULL;
    following->plan = 0;
    following->has_asked = following->must_store_history = false;
    following->heartbeat_ns = following->stored_bytes = following->acked_epoch = 0;
    /* Beyond this node's log, the next primary may have other epochs under the same numbers. */
    following->committed_epoch = MIN(following->committed_epoch, rep->history.last_epoch);
    group_refresh(&rep->group);
}

/* No read may be on its way while such a job is applied, since that may go on to delete the keys. */
static bool changes_slots(const struct rep *rep, const struct io_job *job)
{
    return rep->shards && job->catalog.has_met_slots;
}

static void on_job_failed(struct rep *rep, const struct io_job *job)
{
    struct following *following = &rep->following;
    following->store_at_ns = following->dial_at_ns = rep->now_ns + group_timeout_ns(&rep->group);
    following->obstacle = job->failure;
    if (following->link)
        link_break(following->link, "%s", job->failure.message);
    following->heartbeat_ns = 0;
}

void following_on_job_done(struct rep *rep, struct io_job *job)
{
    struct following *following = &rep->following;
    following->job = NULL;
    following->has_job_failed = job->has_failed;
    if (job->has_failed) {
        on_job_failed(rep, job);
    } else if (job->task == IO_STORE_TERMS) {
        rep->history = following->next_history;
    } else if (job->task == IO_WRITE_COPY && job->is_last && !rep_is_ending(rep)) {
        log_notice("the copy is whole, up to epoch %" PRIu64 "; loading it", job->epoch);
        rep_ending(rep)->kind = ENDING_COPY;
        rep_want_stance(rep, STANCE_ENDS);
    }
    bool is_synced = !job->has_failed && job->task == IO_WRITE_RECEIVED;
    if (is_synced) {
        rep->history.last_epoch = job->epoch;
        rep->last_unix_ms = job->unix_ms;
        STAILQ_INSERT_TAIL(&following->synced, job, in_queue);
        if (changes_slots(rep, job))
            rep->shards->slot_job_count++;
    }
    if (!job->has_failed && following->plan && job->task != IO_STORE_TERMS) {
        following->stored_bytes += job->bytes.length;
        acknowledge(rep, 0);
    }
    if (!is_synced)
        rep_destroy_job(job);
}

void following_on_applied(struct rep *rep, struct io_job *job)
{
    rep->following.applying_count--;
    rep->following.applying_bytes -= job->bytes.length;
    rep->following.applied_epoch = job->epoch;
    if (changes_slots(rep, job))
        rep->shards->slot_job_count--;
    rep_destroy_job(job);
}

static void submit(struct rep *rep, struct io_job *job)
{
    rep->following.job = job;
    rep->following.submitted_ns = rep->now_ns;
    rep_submit(rep, job);
}

static void store_history(struct rep *rep)
{
    struct io_job *job = rep_create_job(rep, IO_STORE_TERMS);
    job->history = &rep->following.next_history;
    job->cluster = rep->group.record.cluster;
    submit(rep, job);
}

/* A term is in the manifest before any of its epochs is written. No epoch is written until the pipeline
 * follows, since before that a checkpoint would take it as applied. */
static void keep_io_busy(struct rep *rep)
{
    struct following *following = &rep->following;
    if (following->job)
        return;
    if (following->must_store_history) {
        following->must_store_history = false;
        store_history(rep);
    } else if (following->has_begun_copy && following->plan != LINK_PLAN_COPY) {
        following->has_begun_copy = false;
        submit(rep, rep_create_job(rep, IO_DROP_COPY));
    } else if (following->next_job && membership_follows(rep->membership) &&
               following->applying_bytes < APPLYING_BYTES_MAX) {
        following->has_begun_copy = following->plan == LINK_PLAN_COPY;
        submit(rep, following->next_job);
        following->next_job = NULL;
    }
}

/* A node that takes over applies all, since a client may have been told of it. */
static void pass_on_committed(struct rep *rep)
{
    struct following *following = &rep->following;
    bool takes_over = rep->group.role == GROUP_TAKING_OVER;
    if (!membership_follows(rep->membership) ||
        (!takes_over && (!following->heartbeat_ns || following->plan != LINK_PLAN_FOLLOW)))
        return;
    for (struct io_job *job; (job = STAILQ_FIRST(&following->synced)) &&
                             (takes_over || job->epoch <= following->committed_epoch) &&
                             (!changes_slots(rep, job) || shards_is_duty_done(rep->shards));) {
        STAILQ_REMOVE_HEAD(&following->synced, in_queue);
        following->applying_count++;
        following->applying_bytes += job->bytes.length;
        durable_signal_post(&rep->block, rep->pipeline->lasting.main,
                            (struct durable_signal){.kind = SIGNAL_APPLY, .job = job});
    }
}

/* If its disk id is in the record with another address, its directory was moved, or else copied. */
static const struct node_address *address_to_dial(struct rep *rep)
{
    const struct group *group = &rep->group;
    const struct group_member *self = group_record_member(&group->record, group->self.node.disk);
    rep->following.is_disk_id_unique |=
        !self || node_address_equals(&self->address, &group->self.node.address);
    if (!rep->following.is_disk_id_unique)
        return &self->address;
    const struct group_member *primary = group_record_member(&group->record, group->record.primary_disk);
    return primary == self ? NULL : &primary->address;
}

static void dial(struct rep *rep)
{
    struct following *following = &rep->following;
    const struct node_address *address = address_to_dial(rep);
    uint64_t term = following->is_disk_id_unique ? rep->group.record.term : 0;
    if (!address || (rep->now_ns < following->dial_at_ns && following->term == term))
        return;
    following->dial_at_ns = rep->now_ns + MIN(group_beat_ns(&rep->group), REDIAL_NS_MAX);
    following->term = term;
    following->link = rep_dial(rep, address, LINK_FOR_FOLLOWING, &following->obstacle);
    if (rep->is_resolving_host)
        following->dial_at_ns = 0;
    else
        following->is_disk_id_unique |= !following->link;
}

/* Asks to join, if the node that has answered is the primary. */
static void introduce(struct rep *rep)
{
    struct following *following = &rep->following;
    const struct group *group = &rep->group;
    const struct node_identity *other = &following->link->peer_hello.node;
    if (other->disk == group->self.node.disk && other->run != group->self.node.run && !following->term) {
        struct failure words;
        failure_set(&words, SAME_DISK_ID_FORMAT, other->address.text);
        following_on_final_refusal(rep, words.message);
    } else if (!following->term || other->disk != group->record.primary_disk ||
               other->run != group->record.primary_run) {
        link_break(following->link, "the node there is not the one that etcd names");
    } else {
        struct link_join join = {following->term, following->checkpoint_epoch, rep->history};
        join.history.term_count = group->self.cluster ? join.history.term_count : 0;
        LINK_SEND(following->link, LINK_JOIN, join);
        following->has_asked = true;
    }
}

static void take_over(struct rep *rep)
{
    struct following *following = &rep->following;
    struct group *group = &rep->group;
    if (following->job || following->link)
        return;
    if (history_last_term(&rep->history) != group->record.term) {
        if (rep->now_ns < following->store_at_ns)
            return;
        following->next_history = rep->history;
        history_begin_term(&following->next_history, group->record.term);
        store_history(rep);
    } else if (STAILQ_EMPTY(&following->synced) && !following->applying_count &&
               group_may_lead(group, rep->now_ns) && membership_follows(rep->membership) &&
               (!rep->shards || shards_is_duty_done(rep->shards))) {
        membership_raise_date(rep->membership, rep->last_unix_ms);
        group_lead(group, rep->history.last_epoch, rep->now_ns);
        rep->leading.hangs_at_ns = 0;
        rep->takeovers++;
        *following->obstacle.message = '\0';
        log_notice("this node is the primary, in term %" PRIu64 ", from epoch %" PRIu64, group->record.term,
                   rep->history.last_epoch + 1);
    }
}

static void note_caught_up(struct rep *rep)
{
    struct following *following = &rep->following;
    if (group_leads(&rep->group)) {
        following->applied_epoch = following->committed_epoch = rep->group.replicated_epoch;
    } else if (!following_hears_primary(rep) || following->plan != LINK_PLAN_FOLLOW ||
               following->applied_epoch < following->heartbeat.committed_epoch ||
               (!STAILQ_EMPTY(&following->synced) && !STAILQ_FIRST(&following->synced)->received.length)) {
        return;
    }
    following->caught_up_ns = rep->now_ns;
    atomic_store(&rep->membership->has_joined, true);
}

void following_advance(struct rep *rep)
{
    struct following *following = &rep->following;
    struct group *group = &rep->group;
    if (rep_is_ending(rep))
        return;
    keep_io_busy(rep);
    pass_on_committed(rep);
    note_caught_up(rep);
    /* The primary would wait for a node that joins again after its goodbye. */
    bool may_join = !rep->orders.has_begun_leaving || rep->orders.awaits_successor;
    if (group->role == GROUP_TAKING_OVER)
        take_over(rep);
    else if (may_join && group->role == GROUP_FOLLOWING && !following->link)
        dial(rep);
    else if (may_join && following->link && following->link->stage == LINK_IS_OPEN && !following->has_asked &&
             !following->job)
        introduce(rep);
    group->may_not_take_over =
        !following->is_disk_id_unique || rep_is_ending(rep) || atomic_load(&rep->membership->is_leaving);
}
