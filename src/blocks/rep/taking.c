#include "blocks/rep/taking.h"

#include "base/memory.h"
#include "blocks/rep/rep.h"

/* Smaller chunks are joined up to this, which an ldm applies in under a millisecond. */
#define JOB_BYTES (256 * KIB)
#define RETRY_NS NS_PER_MS
#define LEFTOVERS_POLL_NS (5 * NS_PER_MS)

static struct taking *taking_of(const struct rep *rep)
{
    return &rep->shards->taking;
}

static bool is_running(const struct rep *rep)
{
    const struct shard *shard = &rep->shards->shard;
    return shard_runs_move(shard, MOVE_AS_TARGET) && shard->move.revision == taking_of(rep)->offer.revision;
}

/* The source puts this node's address before the words. */
static void call_off(struct rep *rep, bool would_fail_again, const char *words)
{
    if (taking_of(rep)->link)
        link_refuse(taking_of(rep)->link, would_fail_again, "%s", words);
    if (is_running(rep))
        shard_give_up_move(&rep->shards->shard, would_fail_again, "%s", words);
}

/* An earlier move may not be cleared away yet, so the link keeps its offer. */
static void on_offer(struct rep *rep, struct link *link, struct link_message *message)
{
    if (link_take_fields(link, message, &link->offer, sizeof link->offer))
        group_refresh(&rep->group);
}

static void on_keys(struct taking *taking, struct link *link, struct link_message *message)
{
    struct link_piece piece;
    if (!link_gather(link, message, &piece))
        return;
    struct catalog catalog = {0};
    if (!catalog_absorb(&catalog, buffer_bytes(&link->gathered)))
        link_break(link, "a record is malformed");
    catalog_free(&catalog);
    if (link->is_broken)
        return;
    struct redo_part *chunk = memory_need(sizeof *chunk);
    SWAP(chunk->records, link->gathered);
    STAILQ_INSERT_TAIL(&taking->chunks, chunk, in_epoch);
    taking->is_last_redo = piece.flags & LINK_PIECE_IS_FROZEN;
}

void taking_on_message(struct rep *rep, struct link *link, struct link_message *message)
{
    struct taking *taking = taking_of(rep);
    if (message->type == LINK_OFFER)
        on_offer(rep, link, message);
    else if (link == taking->link && taking->has_accepted && message->type == LINK_KEYS)
        on_keys(taking, link, message);
    else if (link == taking->link && taking->has_accepted && message->type == LINK_SEAL)
        taking->must_seal = true;
}

void taking_on_closed(struct rep *rep, const struct link *link)
{
    if (link != taking_of(rep)->link)
        return;
    taking_of(rep)->link = NULL;
    call_off(rep, false, "the link has ended");
}

void taking_on_keys_taken(struct rep *rep)
{
    struct taking *taking = taking_of(rep);
    struct slot_intake *job = &taking->job;
    taking->is_job_out = false;
    if (job->status == BATON_BUSY) {
        taking->retry_at_ns = rep->now_ns + RETRY_NS;
        return;
    }
    taking->logged_bytes += job->records.length;
    buffer_free(&job->records);
    if (job->status == BATON_DATA_MEMORY_FULL)
        call_off(rep, true, "it has no room for the keys; raise its DataMemory");
    else if (job->status != BATON_OK)
        call_off(rep, true, baton_status_text(job->status));
}

static void take_offer(struct rep *rep)
{
    struct taking *taking = taking_of(rep);
    struct link *link;
    TAILQ_FOREACH (link, &rep->links, in_all) {
        if (taking->link || !link->offer.revision || link_is_ending(link))
            continue;
        taking->link = link;
        taking->offer = link->offer;
    }
}

static void join(struct rep *rep)
{
    struct taking *taking = taking_of(rep);
    struct shard *shard = &rep->shards->shard;
    bool is_arbiter_well = group_is_arbiter_well(&rep->group) && !shard->is_map_foreign;
    bool awaits_map = !shard->records || shard->records->map_revision < taking->offer.revision;
    if (is_arbiter_well && (awaits_map || rep->group.role == GROUP_TAKING_OVER))
        return;
    taking->has_joined = true;
    if (!is_arbiter_well)
        call_off(rep, false, "it gets no answer from etcd, or etcd has lost its data");
    else if (!shard_join_move(shard, &rep->group, taking->offer.revision, taking->offer.term))
        call_off(rep, false, "it is not the primary, or the slots have changed meanwhile");
}

static void tell_progress(struct taking *taking, enum link_verdict verdict)
{
    struct link_progress progress = {taking->committed_bytes, verdict};
    LINK_SEND(taking->link, LINK_PROGRESS, progress);
}

/* Rule 11. */
static uint64_t accept_when_clear(struct rep *rep)
{
    struct taking *taking = taking_of(rep);
    struct shard_move *move = &rep->shards->shard.move;
    if (!shards_is_duty_done(rep->shards))
        return CLOCK_NEVER;
    if (!move->takes_keys) {
        uint64_t leftovers = store_count_keys(&rep->pipeline->store, 0).hidden;
        if (leftovers < taking->leftovers)
            tell_progress(taking, LINK_DELETES_LEFTOVERS);
        taking->leftovers = leftovers;
        move->takes_keys = leftovers == 0;
        return rep->now_ns + LEFTOVERS_POLL_NS;
    }
    taking->has_accepted = true;
    taking->name = rep->shards->report.name;
    tell_progress(taking, LINK_GOES_ON);
    return CLOCK_NEVER;
}

static void fill_job(struct taking *taking)
{
    struct buffer *records = &taking->job.records;
    for (struct redo_part *chunk;
         (chunk = STAILQ_FIRST(&taking->chunks)) &&
         (!records->length || records->length + chunk->records.length <= JOB_BYTES);) {
        STAILQ_REMOVE_HEAD(&taking->chunks, in_epoch);
        if (records->length)
            buffer_append_needed(records, buffer_bytes(&chunk->records));
        else
            SWAP(*records, chunk->records);
        buffer_free(&chunk->records);
        free(chunk);
    }
}

static uint64_t log_keys(struct rep *rep)
{
    struct taking *taking = taking_of(rep);
    if (taking->is_job_out)
        return CLOCK_NEVER;
    if (rep->now_ns < taking->retry_at_ns)
        return taking->retry_at_ns;
    if (taking->awaited_bytes == taking->committed_bytes) {
        taking->awaited_bytes = taking->logged_bytes;
        taking->awaited_epoch = taking->job.epoch;
    }
    fill_job(taking);
    taking->job.is_last_redo = taking->is_last_redo;
    if ((taking->is_job_out = taking->job.records.length))
        move_signal_post(&rep->block, rep->pipeline->lasting.main,
                         (struct move_signal){SIGNAL_TAKE_KEYS, .intake = &taking->job});
    return CLOCK_NEVER;
}

static uint64_t watch_commits(struct rep *rep)
{
    struct taking *taking = taking_of(rep);
    if (taking->awaited_bytes == taking->committed_bytes)
        return CLOCK_NEVER;
    if (atomic_load(&rep->pipeline->durability.epochs.on_disk) < taking->awaited_epoch)
        return rep->now_ns + REP_POLL_NS;
    taking->committed_bytes = taking->awaited_bytes;
    tell_progress(taking, LINK_GOES_ON);
    return 0;
}

/* Rules 13 to 15. */
static void seal(struct rep *rep)
{
    struct taking *taking = taking_of(rep);
    struct shard_move *move = &rep->shards->shard.move;
    const struct duty_report *report = &rep->shards->report;
    move->is_frozen = true;
    if (!shards_is_duty_done(rep->shards))
        return;
    if (report->name.generation != taking->name.generation) {
        call_off(rep, false, "its keys were flushed");
    } else if (report->has_failed) {
        move->is_frozen = taking->must_seal = false;
        tell_progress(taking, LINK_IS_BUSY);
    } else if (!taking->is_job_out && !taking->job.records.length && STAILQ_EMPTY(&taking->chunks) &&
               taking->committed_bytes == taking->logged_bytes) {
        move->may_flip = true;
        taking->must_seal = false;
        tell_progress(taking, LINK_IS_READY);
    }
}

uint64_t taking_advance(struct rep *rep)
{
    struct taking *taking = taking_of(rep);
    if (taking->offer.revision && !taking->link && !taking->is_job_out)
        taking_clear(taking);
    if (!taking->offer.revision)
        take_offer(rep);
    if (taking->link && !taking->has_joined)
        join(rep);
    if (!is_running(rep)) {
        if (taking->link && taking->has_joined && !taking->link->is_closing)
            call_off(rep, false, "it has called the move off");
        return CLOCK_NEVER;
    }
    if (!taking->has_accepted)
        return accept_when_clear(rep);
    uint64_t log_ns = log_keys(rep), commit_ns = watch_commits(rep);
    if (taking->must_seal)
        seal(rep);
    return MIN(log_ns, commit_ns);
}

void taking_clear(struct taking *taking)
{
    redo_parts_free(&taking->chunks);
    buffer_free(&taking->job.records);
    *taking = (struct taking){0};
    STAILQ_INIT(&taking->chunks);
}
