#include "blocks/rep/giving.h"

#include "blocks/rep/rep.h"

/* What the target may have been sent, and not yet have committed. This bounds its epochs too. */
#define WINDOW_BYTES (8 * MIB)
/* The frozen round takes about as long as the one before it. */
#define SHORT_ROUND_NS (15 * NS_PER_MS)
#define REST_AFTER_THAW_NS (200 * NS_PER_MS)
#define FROZEN_NS_MIN NS_PER_SECOND
#define STANDSTILL_NS_MIN (30 * NS_PER_SECOND)

enum { SLOW_ROUNDS_MAX = 4, THAWS_MAX = 100 };

static struct giving *giving_of(const struct rep *rep)
{
    return &rep->shards->giving;
}

static struct shard *shard_of(const struct rep *rep)
{
    return &rep->shards->shard;
}

static bool is_running(const struct rep *rep)
{
    return shard_runs_move(shard_of(rep), MOVE_AS_SOURCE) &&
           shard_of(rep)->move.revision == giving_of(rep)->revision;
}

static void send_records(struct giving *giving, struct buffer *records)
{
    struct link_piece piece = {.flags = LINK_PIECE_ENDS_CHUNK |
                                        (giving->stage == GIVING_READS_LAST_REDO ? LINK_PIECE_IS_FROZEN : 0)};
    struct buffer messages = {0};
    if (giving->link && records->length) {
        link_wire_write_pieces(&messages, LINK_KEYS, piece, buffer_bytes(records));
        link_queue(giving->link, &messages);
        giving->sent_bytes += records->length;
    }
    buffer_clear(records);
}

/* Rule 15. A flush gives database 0 a new generation. */
static bool check_name(struct rep *rep, struct logged_name name)
{
    if (name.generation == giving_of(rep)->feed.name.generation)
        return true;
    shard_give_up_move(shard_of(rep), false, "this group's keys were flushed");
    return false;
}

void giving_on_copied(struct rep *rep)
{
    struct giving *giving = giving_of(rep);
    const struct slot_copy *copy = &giving->copy;
    giving->is_copying = false;
    giving->progress_ns = rep->now_ns;
    if (!giving->has_name)
        giving->feed.name = copy->name;
    giving->has_name = true;
    giving->copied_share = (copy->partition + (double)copy->cursor.position / (double)HASH_INDEX_END) /
                           rep->pipeline->store.partition_count;
    if (is_running(rep) && check_name(rep, copy->name))
        send_records(giving, &giving->copy.records);
}

void giving_on_job_done(struct rep *rep, struct io_job *job)
{
    struct giving *giving = giving_of(rep);
    giving->job = NULL;
    giving->progress_ns = rep->now_ns;
    giving->is_at_head = giving->feed.is_at_head;
    giving->has_redo_position = true;
    giving->redo_position = giving->feed.reader.start.position;
    if (is_running(rep) && job->status == BATON_CHANGES_LOST)
        shard_give_up_move(shard_of(rep), false, "the keys changed faster than they could be sent");
    else if (is_running(rep) && job->has_failed)
        shard_give_up_move(shard_of(rep), false, "%s", job->failure.message);
    else
        send_records(giving, &job->bytes);
    rep_destroy_job(job);
}

static void enter(struct giving *giving, enum giving_stage stage)
{
    giving->stage = stage;
    giving->is_at_head = false;
}

static void begin_round(struct rep *rep)
{
    giving_of(rep)->round_began_ns = rep->now_ns;
    enter(giving_of(rep), GIVING_READS_REDO);
}

/* No flip has been proposed, so the slots are still safely its own. */
static void thaw(struct rep *rep, const char *whose)
{
    struct giving *giving = giving_of(rep);
    shard_of(rep)->move.is_frozen = false;
    giving->freeze_at_ns = rep->now_ns + REST_AFTER_THAW_NS;
    begin_round(rep);
    if (++giving->thaws == THAWS_MAX)
        shard_give_up_move(shard_of(rep), true, "a transaction on the table kv stays open in %s group",
                           whose);
}

void giving_on_message(struct rep *rep, struct link *link, struct link_message *message)
{
    struct giving *giving = giving_of(rep);
    struct link_progress progress;
    if (link != giving->link || !is_running(rep) || message->type != LINK_PROGRESS ||
        !link_take_fields(link, message, &progress, sizeof progress))
        return;
    giving->committed_bytes = MIN(progress.committed_bytes, giving->sent_bytes);
    giving->progress_ns = rep->now_ns;
    if (giving->stage == GIVING_AWAITS_ACCEPTANCE && progress.verdict == LINK_GOES_ON)
        enter(giving, GIVING_COPIES);
    else if (giving->stage == GIVING_AWAITS_TARGET && progress.verdict == LINK_IS_READY)
        shard_of(rep)->move.is_ready = true;
    else if (giving->stage == GIVING_AWAITS_TARGET && progress.verdict == LINK_IS_BUSY)
        thaw(rep, "the other");
}

void giving_on_closed(struct rep *rep, const struct link *link)
{
    if (link != giving_of(rep)->link)
        return;
    giving_of(rep)->link = NULL;
    if (is_running(rep))
        shard_give_up_move(shard_of(rep), link->is_refusal_final, "%s: %s", link->address.text,
                           link->cause.message);
}

static bool has_room(const struct giving *giving)
{
    return giving->sent_bytes - giving->committed_bytes < WINDOW_BYTES;
}

static void read_redo(struct rep *rep)
{
    struct giving *giving = giving_of(rep);
    giving->job = rep_create_job(rep, IO_FEED_SLOTS);
    giving->job->slot_feed = &giving->feed;
    rep_submit(rep, giving->job);
}

static void dial(struct rep *rep)
{
    struct giving *giving = giving_of(rep);
    struct shard *shard = shard_of(rep);
    const struct group_member *target =
        known_group_primary(cluster_records_group(shard->records, shard->move.plan.to));
    struct failure failure;
    if (!giving->link && !(giving->link = rep_dial(rep, &target->address, LINK_FOR_A_MOVE, &failure)) &&
        !rep->is_resolving_host)
        shard_give_up_move(shard, false, "%s", failure.message);
    if (!giving->link || giving->link->stage != LINK_IS_OPEN)
        return;
    struct link_offer offer = {shard->move.revision, shard->move.target_term};
    LINK_SEND(giving->link, LINK_OFFER, offer);
    enter(giving, GIVING_AWAITS_ACCEPTANCE);
}

/* The first read of redo only takes its place there. That comes before the copy, so no change is missed. */
static void copy(struct rep *rep)
{
    struct giving *giving = giving_of(rep);
    if (!giving->has_redo_position) {
        read_redo(rep);
    } else if (giving->copy.partition == rep->pipeline->store.partition_count) {
        begin_round(rep);
    } else if (has_room(giving)) {
        giving->is_copying = true;
        move_signal_post(&rep->block, rep->pipeline->lasting.main,
                         (struct move_signal){SIGNAL_COPY_SLOTS, .copy = &giving->copy});
    }
}

/* It freezes after a short round. With slow disks there is none, so after a few it accepts a longer freeze.
 */
static void end_round(struct rep *rep)
{
    struct giving *giving = giving_of(rep);
    uint64_t round_ns = rep->now_ns - giving->round_began_ns;
    giving->slow_rounds += giving->last_round_ns && round_ns > giving->last_round_ns / 4 * 3;
    giving->last_round_ns = round_ns;
    if (round_ns > SHORT_ROUND_NS && giving->slow_rounds < SLOW_ROUNDS_MAX) {
        begin_round(rep);
        return;
    }
    shard_of(rep)->move.is_frozen = true;
    giving->frozen_ns = rep->now_ns;
    enter(giving, GIVING_FREEZES);
}

/* A round that began in the rest after a thaw says nothing of how long the next will take. */
static uint64_t await_round(struct rep *rep)
{
    struct giving *giving = giving_of(rep);
    if (rep->now_ns < giving->freeze_at_ns)
        return giving->freeze_at_ns;
    if (giving->committed_bytes < giving->sent_bytes || !shards_is_duty_done(rep->shards))
        return CLOCK_NEVER;
    if (giving->round_began_ns < giving->freeze_at_ns)
        begin_round(rep);
    else
        end_round(rep);
    return CLOCK_NEVER;
}

/* Rule 12: the last read begins when all changes from before the freeze are in the files. */
static uint64_t await_freeze(struct rep *rep)
{
    const struct duty_report *report = &rep->shards->report;
    if (!shards_is_duty_done(rep->shards) || !check_name(rep, report->name))
        return CLOCK_NEVER;
    if (report->has_failed)
        thaw(rep, "this");
    else if (atomic_load(&rep->pipeline->durability.epochs.on_disk) >= report->last_epoch)
        enter(giving_of(rep), GIVING_READS_LAST_REDO);
    return rep->now_ns + REP_POLL_NS;
}

static void read_to_head(struct rep *rep)
{
    struct giving *giving = giving_of(rep);
    if (!giving->is_at_head) {
        if (has_room(giving))
            read_redo(rep);
    } else if (giving->stage == GIVING_READS_REDO) {
        enter(giving, GIVING_AWAITS_ROUND);
    } else {
        struct buffer message = {0};
        link_wire_write(&message, LINK_SEAL, bytes_of(NULL, 0), bytes_of(NULL, 0));
        link_queue(giving->link, &message);
        enter(giving, GIVING_AWAITS_TARGET);
    }
}

static uint64_t take_step(struct rep *rep)
{
    enum giving_stage stage = giving_of(rep)->stage;
    if (stage == GIVING_DIALS)
        dial(rep);
    else if (stage == GIVING_COPIES)
        copy(rep);
    else if (stage == GIVING_READS_REDO || stage == GIVING_READS_LAST_REDO)
        read_to_head(rep);
    else if (stage == GIVING_AWAITS_ROUND)
        return await_round(rep);
    else if (stage == GIVING_FREEZES)
        return await_freeze(rep);
    return CLOCK_NEVER;
}

/* Only one move is open at a time, so one that stands still would keep all others from starting. */
static uint64_t limit_waits(struct rep *rep)
{
    const struct giving *giving = giving_of(rep);
    struct shard *shard = shard_of(rep);
    uint64_t timeout_ns = group_timeout_ns(&rep->group);
    uint64_t end_ns = shard->move.is_frozen ? giving->frozen_ns + MAX(timeout_ns, FROZEN_NS_MIN)
                                            : giving->progress_ns + MAX(2 * timeout_ns, STANDSTILL_NS_MIN);
    if (rep->now_ns >= end_ns)
        shard_give_up_move(
            shard, false,
            shard->move.is_frozen
                ? "a disk, the other group or etcd took too long while requests for the slots were held back"
                : "the move stood still for too long; see whether the other group takes writes");
    return end_ns;
}

uint64_t giving_advance(struct rep *rep)
{
    struct giving *giving = giving_of(rep);
    const struct shard *shard = shard_of(rep);
    uint64_t due_ns = is_running(rep) ? limit_waits(rep) : CLOCK_NEVER;
    if (!is_running(rep) && giving->link)
        link_break(giving->link, "the move has ended");
    if (giving->job || giving->is_copying)
        return due_ns;
    if (!is_running(rep) && giving->revision && !giving->link)
        giving_clear(giving);
    if (!giving->revision && shard_runs_move(shard, MOVE_AS_SOURCE)) {
        giving->revision = shard->move.revision;
        giving->progress_ns = rep->now_ns;
        giving->copy.slots = shard->move.plan.slots;
        giving->feed.slots = &giving->copy.slots;
    }
    if (!is_running(rep))
        return CLOCK_NEVER;
    enum giving_stage stage = giving->stage;
    uint64_t step_ns = take_step(rep);
    return giving->stage != stage || !is_running(rep) ? 0 : MIN(due_ns, step_ns);
}

uint64_t giving_needed_position(const struct giving *giving)
{
    return giving->has_redo_position ? giving->redo_position : UINT64_MAX;
}

void giving_describe(const struct rep *rep, struct move_view *view)
{
    const struct giving *giving = giving_of(rep);
    const struct shard_move *move = &shard_of(rep)->move;
    view->to = move->plan.to;
    view->slot_count = slot_set_count(&move->plan.slots);
    view->step = move->is_frozen ? STEP_FLIPS : STEP_BEGINS;
    if (!is_running(rep))
        return;
    if (!move->is_frozen && giving->stage >= GIVING_COPIES)
        view->step = giving->stage == GIVING_COPIES ? STEP_COPIES : STEP_CATCHES_UP;
    view->copied_share = giving->copied_share;
    view->sent_bytes = giving->sent_bytes;
}

void giving_clear(struct giving *giving)
{
    slot_feed_close(&giving->feed);
    copy_cursor_rewind(&giving->copy.cursor);
    buffer_free(&giving->copy.records);
    *giving = (struct giving){0};
}
