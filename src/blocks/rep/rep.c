#include "blocks/rep/rep.h"

#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/memory.h"
#include "blocks/rep/handshake.h"
#include "blocks/rep/orders.h"
#include "blocks/rep/showing.h"
#include "cluster/primary.h"
#include "signals/durable_signal.h"

#define RESOLVER_POLL_NS (5 * NS_PER_MS)

enum { LINKS_MAX = 32, TIMEOUTS_OF_SILENCE = 2 };

static struct rep *rep_of(struct block *block)
{
    return CONTAINER_OF(block, struct rep, block);
}

struct io_job *rep_create_job(struct rep *rep, enum io_task task)
{
    struct io_job *job = memory_need(sizeof *job);
    job->task = task;
    job->owner = &rep->block;
    LIST_INSERT_HEAD(&rep->jobs, job, in_all);
    return job;
}

void rep_submit(struct rep *rep, struct io_job *job)
{
    durable_signal_post(&rep->block, rep->pipeline->lasting.io,
                        (struct durable_signal){.kind = SIGNAL_IO_JOB, .job = job});
}

void rep_destroy_job(struct io_job *job)
{
    LIST_REMOVE(job, in_all);
    buffer_free(&job->bytes);
    buffer_free(&job->received);
    catalog_free(&job->catalog);
    free(job);
}

void rep_want_stance(struct rep *rep, enum stance stance)
{
    if (rep_is_ending(rep) || atomic_load(&rep->membership->wanted_stance) == stance)
        return;
    atomic_store(&rep->membership->wanted_stance, stance);
    rep->pipeline->outside.stance_changer->wake(rep->pipeline->outside.stance_changer);
}

/* With no place left, the oldest link that has not proved itself goes, so that idle connections can't keep a
 * node out. */
static struct link *add_link(struct rep *rep, int socket, struct tls_stream *tls,
                             const struct node_address *dialled, enum link_purpose purpose)
{
    size_t count = 0;
    struct link *link, *oldest_unproved = NULL;
    TAILQ_FOREACH (link, &rep->links, in_all) {
        /* The links of the mesh grow with the cluster, so they are not counted. */
        count += !link->is_broken &&
                 !(link->purpose == LINK_FOR_MESSAGES && (link->is_dialled || link->stage == LINK_IS_OPEN));
        if (!oldest_unproved && !link->is_broken && !link->is_dialled && link->stage != LINK_IS_OPEN)
            oldest_unproved = link;
    }
    if (count >= LINKS_MAX && oldest_unproved)
        link_break(oldest_unproved, "too many links are opening");
    link = link_create(rep->pipeline->outside.network, rep->block.home->doorbell.poller, socket, tls, dialled,
                       rep->now_ns);
    link->purpose = purpose;
    if (dialled)
        link->address = *dialled;
    TAILQ_INSERT_TAIL(&rep->links, link, in_all);
    if (rep->has_loaded && !rep->is_stopping)
        handshake_begin(link, rep->pipeline->settings, &rep->group.self.node);
    else
        link_refuse(link, false, "it is still loading its data");
    return link;
}

struct link *rep_dial(struct rep *rep, const struct node_address *address, enum link_purpose purpose,
                      struct failure *failure)
{
    const struct surroundings *outside = &rep->pipeline->outside;
    int socket = outside->network->connect(outside->network, address, failure);
    if ((rep->is_resolving_host = socket == -EAGAIN))
        block_set_timer(&rep->block, rep->block.worker->now_ns + RESOLVER_POLL_NS);
    if (socket < 0)
        return NULL;
    struct tls_stream *tls =
        outside->tls ? tls_stream_create_dialled(outside->tls, outside->network, socket) : NULL;
    struct link *link = add_link(rep, socket, tls, address, purpose);
    if (outside->tls && !tls)
        link_break(link, "there is no memory for TLS");
    return link;
}

/* The hash's secret is random for each start, so these are too. None is 0. */
static uint64_t make_id(const struct rep *rep, const char *purpose)
{
    return key_hash(&rep->pipeline->store.hasher, bytes_of_string(purpose)) | 1;
}

static void on_loaded(struct rep *rep, const struct survey *survey)
{
    const struct manifest *manifest = &survey->manifest;
    history_of_manifest(&rep->history, manifest, survey->epoch);
    rep->last_unix_ms = survey->unix_ms;
    struct group_self self = {
        .node = {manifest->disk_id, make_id(rep, "this run's id"), rep->membership->address},
        .cluster = manifest->cluster_id,
        .last_term = history_last_term(&rep->history),
        /* Release 1.0.0 restored a backup as a checkpoint at epoch 0. */
        .has_data = survey->epoch || manifest->checkpoint_file,
        .timeout_ms = rep->pipeline->settings->failover_timeout_ms,
        .new_cluster = make_id(rep, "a new cluster's id"),
        .started_ns = rep->group.self.started_ns};
    group_init(&rep->group, &self, rep->now_ns);
    following_begin(rep, manifest->checkpoint_epoch);
    if (rep->pipeline->sharding)
        rep->shards = shards_create(rep, make_id(rep, "a new slot map's id"));
    rep->has_loaded = true;
}

static size_t rep_execute(struct block *block, const struct signal *signals, size_t count)
{
    (void)count;
    struct rep *rep = rep_of(block);
    const struct durable_signal *durable = durable_signal_of(signals);
    const struct group_signal *signal = (const void *)signals;
    rep->now_ns = rep_read_clock(rep);
    if (signals->kind == SIGNAL_LINK_ARRIVED)
        add_link(rep, signal->socket, signal->tls, NULL, LINK_FOR_FOLLOWING);
    else if (signals->kind == SIGNAL_PASS_ON && !rep->shards)
        broadcast_release(rep->pipeline, (const void *)signals);
    else if (signals->kind == SIGNAL_PASS_ON)
        mesh_pass_on(&rep->shards->mesh, (const void *)signals);
    else if (rep->is_stopping)
        return 1;
    else if (signals->kind == SIGNAL_SLOTS_COPIED)
        giving_on_copied(rep);
    else if (signals->kind == SIGNAL_KEYS_TAKEN)
        taking_on_keys_taken(rep);
    else if (signals->kind == SIGNAL_IO_DONE && durable->job->slot_feed)
        giving_on_job_done(rep, durable->job);
    else if (signals->kind == SIGNAL_SHIP)
        leading_on_epoch(rep, durable->job);
    else if (signals->kind == SIGNAL_IO_DONE && durable->job->feed_to_node)
        leading_on_job_done(durable->job);
    else if (signals->kind == SIGNAL_IO_DONE)
        following_on_job_done(rep, durable->job);
    else if (signals->kind == SIGNAL_APPLIED)
        following_on_applied(rep, durable->job);
    else if (signals->kind == SIGNAL_LOADED)
        on_loaded(rep, durable->survey);
    else if (signals->kind == SIGNAL_GROUP_ORDER)
        orders_on_order(rep, signal->order);
    else
        fail_fast("rep was sent %s", signal_name(signals->kind));
    return 1;
}

static void on_refusal(struct rep *rep, struct link *link, struct link_message *message)
{
    struct link_refusal refusal;
    if (!link_take_fields(link, message, &refusal, sizeof refusal))
        return;
    link_break(link, "%.*s", (int)message->body.length, (const char *)message->body.data);
    link->was_refused = true;
    link->is_refusal_final = refusal.is_final && link->stage == LINK_IS_OPEN;
    if (link->is_refusal_final && link->is_dialled && link->purpose == LINK_FOR_FOLLOWING)
        following_on_final_refusal(rep, link->cause.message);
}

static void read_link(struct rep *rep, struct link *link)
{
    if ((link->is_held_back = rep->shards && !mesh_may_read(rep, link))) {
        link->heard_ns = rep->now_ns;
        return;
    }
    link_begin_turn(link);
    for (struct link_message message; link_receive(link, &message, rep->now_ns);) {
        if (message.type == LINK_REFUSAL)
            on_refusal(rep, link, &message);
        else if (link->stage != LINK_IS_OPEN)
            handshake_on_message(link, rep->pipeline->settings, &message);
        else if (link->purpose != LINK_FOR_FOLLOWING)
            shards_on_message(rep, link, &message);
        else if (link->is_dialled)
            following_on_message(rep, link, &message);
        else
            leading_on_message(rep, link, &message);
    }
    uint64_t silence_ns = MAX(TIMEOUTS_OF_SILENCE * group_timeout_ns(&rep->group),
                              link->purpose == LINK_FOR_FOLLOWING ? 0 : LINK_NEWS_SILENCE_NS);
    /* If this thread has stood still, the silence is not the other node's fault. */
    if (rep->now_ns > MAX(link->heard_ns + silence_ns, rep->group.grace_end_ns) &&
        rep->now_ns - rep->group.advanced_ns < group_timeout_ns(&rep->group) / 2)
        link_break(link, "it has fallen silent");
}

static void close_broken_links(struct rep *rep)
{
    for (struct link *link = TAILQ_FIRST(&rep->links), *next; link; link = next) {
        next = TAILQ_NEXT(link, in_all);
        if (!link->is_broken)
            continue;
        if (link->purpose != LINK_FOR_FOLLOWING)
            shards_on_closed(rep, link);
        else
            (link->is_dialled ? following_on_closed : leading_on_closed)(rep, link);
        TAILQ_REMOVE(&rep->links, link, in_all);
        link_destroy(link);
    }
}

static void hear_arbiter(struct rep *rep)
{
    struct arbiter *arbiter = rep->pipeline->outside.arbiter;
    struct arbiter_answer answer;
    if (!rep->group.is_calling || !arbiter->take_answer(arbiter, &answer))
        return;
    if (answer.has_failed && !rep->group.is_arbiter_silent)
        rep->arbiter_failure = answer.failure;
    group_on_answer(&rep->group, &answer, rep->now_ns);
    if (answer.all)
        shards_on_records(rep, answer.all);
}

static uint64_t advance_group(struct rep *rep)
{
    struct arbiter *arbiter = rep->pipeline->outside.arbiter;
    const atomic_bool *is_held_up = rep->pipeline->outside.is_held_up;
    rep->group.copies_min = atomic_load(&rep->membership->copies_min);
    rep->group.is_stalled =
        leading_sync_hangs(rep) || following_disk_fails(rep) || (is_held_up && atomic_load(is_held_up));
    struct group_call call;
    uint64_t due_ns = group_advance(&rep->group, rep->now_ns, &call);
    /* Before a swap can put a backup in sync, replies must depend on its lease. */
    showing_publish_lease(rep);
    if (call.kind == GROUP_READ)
        arbiter->read(arbiter);
    else if (call.kind == GROUP_SWAP)
        arbiter->swap(arbiter, call.revision, &call.record);
    else if (rep->shards)
        shards_propose(rep);
    return due_ns;
}

static void end_if_deposed_or_refused(struct rep *rep)
{
    enum group_role role = rep->group.role;
    if (!group_has_ended(&rep->group) || rep_is_ending(rep))
        return;
    if (role == GROUP_DEPOSED)
        log_warning("another node is the primary, in term %" PRIu64
                    "; this one closes its connections, and loads its files again",
                    rep->group.record.term);
    rep_ending(rep)->kind = role == GROUP_DEPOSED ? ENDING_DEPOSED : ENDING_REFUSED;
    rep_ending(rep)->refusal = rep->group.refusal;
    rep_want_stance(rep, STANCE_ENDS);
}

/* It closes links before the others act, so that they find none that is broken. */
static uint64_t advance(struct rep *rep)
{
    hear_arbiter(rep);
    following_follow_record(rep);
    struct link *link;
    TAILQ_FOREACH (link, &rep->links, in_all)
        read_link(rep, link);
    close_broken_links(rep);
    following_advance(rep);
    leading_admit(rep);
    orders_advance(rep);
    uint64_t shards_due_ns = rep->shards ? shards_advance(rep) : CLOCK_NEVER;
    uint64_t due_ns = advance_group(rep);
    uint64_t leading_due_ns = leading_advance(rep);
    end_if_deposed_or_refused(rep);
    showing_publish(rep);
    return MIN(MIN(due_ns, leading_due_ns), shards_due_ns);
}

/* Signals and sockets only take note of what happened; all that follows from it is decided here. */
static size_t rep_work(struct block *block, size_t limit)
{
    (void)limit;
    struct rep *rep = rep_of(block);
    if (rep->is_stopping || rep_is_ending(rep))
        return 0;
    rep->now_ns = rep_read_clock(rep);
    uint64_t due_ns = CLOCK_NEVER;
    if (rep->has_loaded && (!rep->shards || shards_take_report(rep)))
        due_ns = advance(rep);
    else
        close_broken_links(rep);
    bool has_more = due_ns <= rep->now_ns;
    struct link *link;
    TAILQ_FOREACH (link, &rep->links, in_all)
        has_more |= link_flush(link) || link->is_broken;
    if (due_ns != CLOCK_NEVER && !has_more)
        block_set_timer(block, block->worker->now_ns + (due_ns - rep->now_ns));
    return has_more;
}

/* The timer only wakes the thread, whose round then calls rep_work(). */
static void rep_on_timer(struct block *block)
{
    (void)block;
}

struct block *rep_create(struct pipeline *pipeline)
{
    static const struct block_class class = {
        .type = BLOCK_REP, .execute = rep_execute, .work = rep_work, .on_timer = rep_on_timer};
    struct rep *rep = memory_need_aligned(sizeof *rep);
    block_init(&rep->block, &class, REP_BLOCK_ID, 0);
    rep->pipeline = pipeline;
    rep->membership = pipeline->membership;
    rep->group.self.started_ns = rep_read_clock(rep);
    TAILQ_INIT(&rep->links);
    LIST_INIT(&rep->jobs);
    STAILQ_INIT(&rep->following.synced);
    pipeline->outside.arbiter->caller = &rep->block;
    return &rep->block;
}

void rep_stop(struct block *block)
{
    rep_of(block)->is_stopping = true;
}

void rep_destroy(struct block *block)
{
    struct rep *rep = rep_of(block);
    for (struct link *link = TAILQ_FIRST(&rep->links), *next; link; link = next) {
        next = TAILQ_NEXT(link, in_all);
        link_destroy(link);
    }
    for (struct io_job *job = LIST_FIRST(&rep->jobs), *next; job; job = next) {
        next = LIST_NEXT(job, in_all);
        rep_destroy_job(job);
    }
    shards_destroy(rep->shards, rep->pipeline);
    leading_destroy(&rep->leading);
    block_destroy(block);
    free(rep);
}
