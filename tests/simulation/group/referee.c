#include "referee.h"

#include <inttypes.h>
#include <stdlib.h>

#include "wires.h"
#include "world/scheduler.h"

#define DELAY_NS_MAX (4 * NS_PER_MS)

enum { TIMEOUTS_LATE_MAX = 4 };

struct swap {
    struct actor actor; /* only for one that is late */
    uint64_t lands_ns;
    uint64_t revision;
    struct group_record record;
};

struct line {
    struct arbiter arbiter;
    struct actor actor;
    enum { LINE_IDLE, LINE_CALLS, LINE_ANSWERS, LINE_HAS_ANSWER } state;
    uint64_t due_ns, cut_until_ns;
    bool is_swap;
    struct swap swap;
    struct arbiter_answer answer;
};

static struct {
    uint64_t timeout_ns;
    unsigned failure_odds;
    uint64_t revision;
    struct group_record record;
    struct line lines[MACHINES_MAX];
} referee;

static bool land(const struct swap *swap)
{
    if (swap->revision != referee.revision)
        return false;
    const struct group_record *record = &swap->record;
    bool is_new_term = referee.revision && record->term != referee.record.term;
    world_count(TALLY_GROUP_TERMS, is_new_term);
    world_count(TALLY_GROUP_SWITCHOVERS, is_new_term && group_record_count_in_sync(record) > 1);
    referee.record = *record;
    referee.revision++;
    world_narrate("the record: term %" PRIu64 ", primary %s, %u of %u in sync", record->term,
                  group_record_member(record, record->primary_disk)->address.text,
                  group_record_count_in_sync(record), record->member_count);
    return true;
}

static uint64_t late_due_ns(struct actor *actor)
{
    return CONTAINER_OF(actor, struct swap, actor)->lands_ns;
}

static void land_late(struct actor *actor)
{
    world_count(TALLY_GROUP_LATE_SWAPS, land(CONTAINER_OF(actor, struct swap, actor)));
    scheduler_remove(actor);
}

static void let_go_astray(const struct line *line)
{
    if (!line->is_swap || world_one_in(4))
        return;
    struct swap *late = world_allocate(sizeof *late);
    *late = line->swap;
    late->actor = (struct actor){.due_ns = late_due_ns, .act = land_late};
    late->lands_ns =
        world_now_ns() + (world_one_in(4) ? 0 : world_below(TIMEOUTS_LATE_MAX * referee.timeout_ns));
    scheduler_add(&late->actor);
}

static void take_call(struct line *line)
{
    bool is_cut = world_now_ns() < line->cut_until_ns;
    line->answer = (struct arbiter_answer){.has_failed = is_cut || world_one_in(referee.failure_odds),
                                           .failure = {"lost"}};
    line->state = LINE_ANSWERS;
    line->due_ns = world_now_ns() + world_scale(line->answer.has_failed ? referee.timeout_ns : DELAY_NS_MAX);
    if (line->answer.has_failed) {
        let_go_astray(line);
        /* Trouble comes in spells, so that the caller's next try doesn't settle the matter at once. */
        if (!is_cut && line->is_swap && world_one_in(2))
            line->cut_until_ns = world_now_ns() + world_below(TIMEOUTS_LATE_MAX * referee.timeout_ns);
        return;
    }
    if (line->is_swap)
        land(&line->swap);
    line->answer.arbiter_id = 1;
    line->answer.revision = referee.revision;
    line->answer.record = referee.record;
}

static uint64_t line_due_ns(struct actor *actor)
{
    const struct line *line = CONTAINER_OF(actor, struct line, actor);
    return line->state == LINE_CALLS || line->state == LINE_ANSWERS ? line->due_ns : CLOCK_NEVER;
}

static void serve_line(struct actor *actor)
{
    struct line *line = CONTAINER_OF(actor, struct line, actor);
    if (line->state == LINE_CALLS) {
        take_call(line);
        return;
    }
    line->state = LINE_HAS_ANSWER;
    block_call(line->arbiter.caller);
}

static void read_record(struct arbiter *arbiter)
{
    struct line *line = CONTAINER_OF(arbiter, struct line, arbiter);
    require(line->state == LINE_IDLE);
    line->state = LINE_CALLS;
    line->due_ns = world_now_ns() + world_scale(DELAY_NS_MAX);
    line->is_swap = false;
}

/* The record goes through its encoding, as it does for etcd. */
static void swap_record(struct arbiter *arbiter, uint64_t revision, const struct group_record *record)
{
    struct line *line = CONTAINER_OF(arbiter, struct line, arbiter);
    read_record(arbiter);
    line->is_swap = true;
    line->swap.revision = revision;
    char *text = group_record_encode(record);
    if (!group_record_decode(&line->swap.record, bytes_of_string(text)))
        world_fail("a node proposes a malformed record: %s", text);
    free(text);
}

static bool take_answer(struct arbiter *arbiter, struct arbiter_answer *answer)
{
    struct line *line = CONTAINER_OF(arbiter, struct line, arbiter);
    if (line->state != LINE_HAS_ANSWER)
        return false;
    line->state = LINE_IDLE;
    *answer = line->answer;
    return true;
}

void referee_begin(uint64_t timeout_ns, unsigned failure_odds)
{
    referee.timeout_ns = timeout_ns;
    referee.failure_odds = failure_odds;
    for (struct line *line = referee.lines; line < referee.lines + MACHINES_MAX; line++) {
        line->actor = (struct actor){.due_ns = line_due_ns, .act = serve_line};
        scheduler_add(&line->actor);
    }
}

struct arbiter *referee_start(unsigned machine)
{
    referee.lines[machine].arbiter =
        (struct arbiter){.read = read_record, .swap = swap_record, .take_answer = take_answer};
    return &referee.lines[machine].arbiter;
}

void referee_stop(unsigned machine)
{
    struct line *line = &referee.lines[machine];
    if (line->state == LINE_CALLS)
        let_go_astray(line);
    line->state = LINE_IDLE;
}

void referee_cut(unsigned machine, uint64_t ns)
{
    referee.lines[machine].cut_until_ns = world_now_ns() + ns;
}

void referee_calm_down(void)
{
    referee.failure_odds = 0;
}

const struct group_record *referee_record(void)
{
    return referee.revision ? &referee.record : NULL;
}
