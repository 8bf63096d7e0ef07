#include "referee.h"

#include <inttypes.h>
#include <stdlib.h>

#include "world/scheduler.h"

#define DELAY_NS_MAX (4 * NS_PER_MS)

enum { TIMEOUTS_LATE_MAX = 4 };

struct swap {
    struct actor actor; /* these three only for one that is late */
    uint64_t lands_ns;
    LIST_ENTRY(swap) in_late;

    unsigned group; /* the caller's */
    uint64_t revision;
    struct group_record record;
    struct map_swap *of_map; /* NULL for a swap of the record */
};

struct line {
    struct arbiter arbiter;
    struct actor actor;
    enum { LINE_IDLE, LINE_CALLS, LINE_ANSWERS, LINE_HAS_ANSWER } state;
    uint64_t due_ns, cut_until_ns;
    bool is_swap;
    struct swap swap;
    struct map_swap *of_map; /* room for that */
    struct arbiter_answer answer;
};

static struct {
    struct group_plan plan;
    unsigned failure_odds;
    uint64_t revision; /* the latest of any key */
    uint64_t revisions[MACHINES_MAX], map_revision;
    struct group_record records[MACHINES_MAX];
    struct slot_map map;
    struct line lines[MACHINES_MAX];
    LIST_HEAD(, swap) late;
    bool loses_flip;
    uint64_t cut_after_flip_ns;
} referee;

static bool land_record(const struct swap *swap)
{
    unsigned group = swap->group;
    if (swap->revision != referee.revisions[group])
        return false;
    const struct group_record *record = &swap->record;
    bool is_new_term = swap->revision && record->term != referee.records[group].term;
    world_count(TALLY_GROUP_TERMS, is_new_term);
    world_count(TALLY_GROUP_SWITCHOVERS, is_new_term && group_record_count_in_sync(record) > 1);
    world_count(TALLY_SHARD_TERMS_IN_MOVES,
                is_new_term && referee.map.has_move &&
                    (group == referee.map.move.from || group == referee.map.move.to));
    referee.records[group] = *record;
    referee.revisions[group] = ++referee.revision;
    world_narrate("record %u: term %" PRIu64 ", primary %s, %u of %u in sync", group, record->term,
                  group_record_member(record, record->primary_disk)->address.text,
                  group_record_count_in_sync(record), record->member_count);
    return true;
}

static bool is_flip(const struct swap *swap)
{
    return swap->of_map && swap->of_map->revision == referee.map_revision && referee.map.has_move &&
           swap->of_map->map.version != referee.map.version;
}

static bool land_map(const struct swap *swap)
{
    const struct map_swap *of_map = swap->of_map;
    if (of_map->revision != referee.map_revision)
        return false;
    if (of_map->own_revision != referee.revisions[swap->group] ||
        (of_map->other_group != NO_GROUP &&
         of_map->other_revision != referee.revisions[of_map->other_group])) {
        world_count(TALLY_SHARD_FENCED_FLIPS, is_flip(swap));
        return false;
    }
    const char *outcome = of_map->map.has_move ? "a move" : is_flip(swap) ? "a flip" : "no move";
    if (referee.map.has_move)
        world_count(is_flip(swap) ? TALLY_SHARD_FLIPS : TALLY_SHARD_ABORTS, 1);
    referee.map = of_map->map;
    referee.map_revision = ++referee.revision;
    world_narrate("the map: %s, by group %u", outcome, swap->group);
    return true;
}

static bool land(const struct swap *swap)
{
    return swap->of_map ? land_map(swap) : land_record(swap);
}

static uint64_t late_due_ns(struct actor *actor)
{
    return CONTAINER_OF(actor, struct swap, actor)->lands_ns;
}

static void land_late(struct actor *actor)
{
    struct swap *swap = CONTAINER_OF(actor, struct swap, actor);
    enum world_tally tally = is_flip(swap) ? TALLY_SHARD_LATE_FLIPS : TALLY_GROUP_LATE_SWAPS;
    world_count(tally, land(swap));
    LIST_REMOVE(swap, in_late);
    scheduler_remove(actor);
}

/* It is worst for a flip to land at the last moment, when somebody has long been sure that it won't. */
static void let_lurking_flips_land(void)
{
    for (struct swap *swap = LIST_FIRST(&referee.late), *next; swap; swap = next) {
        next = LIST_NEXT(swap, in_late);
        if (swap->lands_ns == CLOCK_NEVER)
            land_late(&swap->actor);
    }
}

static void let_go_astray(struct line *line)
{
    if (!line->is_swap || world_one_in(4))
        return;
    struct swap *late = world_allocate(sizeof *late);
    *late = line->swap;
    late->actor = (struct actor){.due_ns = late_due_ns, .act = land_late};
    late->lands_ns =
        world_now_ns() + (world_one_in(4) ? 0 : world_below(TIMEOUTS_LATE_MAX * referee.plan.timeout_ns));
    if (is_flip(late) && !world_one_in(3))
        late->lands_ns = CLOCK_NEVER;
    if (late->of_map)
        line->of_map = NULL;
    LIST_INSERT_HEAD(&referee.late, late, in_late);
    scheduler_add(&late->actor);
}

static struct cluster_records *copy_all(void)
{
    struct cluster_records *all = cluster_records_create(referee.plan.group_count);
    all->map = referee.map;
    all->latest_revision = all->map_revision = referee.map_revision;
    for (unsigned group = 0; group < referee.plan.group_count; group++)
        if (referee.revisions[group])
            cluster_records_add_group(all, group, referee.revisions[group], &referee.records[group]);
    return all;
}

static void take_call(struct line *line)
{
    if (line->is_swap && referee.loses_flip && is_flip(&line->swap)) {
        referee.loses_flip = false;
        line->cut_until_ns = world_now_ns() + 1 + referee.cut_after_flip_ns;
    }
    bool is_cut = world_now_ns() < line->cut_until_ns;
    uint64_t timeout_ns = referee.plan.timeout_ns;
    line->answer = (struct arbiter_answer){.has_failed = is_cut || world_one_in(referee.failure_odds),
                                           .failure = {"lost"}};
    line->state = LINE_ANSWERS;
    line->due_ns = world_now_ns() + world_scale(line->answer.has_failed ? timeout_ns : DELAY_NS_MAX);
    if (line->answer.has_failed) {
        let_go_astray(line);
        /* Trouble comes in spells, so that the caller's next try doesn't settle the matter at once. */
        if (!is_cut && line->is_swap && world_one_in(2))
            line->cut_until_ns = world_now_ns() + world_below(TIMEOUTS_LATE_MAX * timeout_ns);
        return;
    }
    if (line->is_swap && line->swap.of_map)
        let_lurking_flips_land();
    if (line->is_swap)
        land(&line->swap);
    line->answer.arbiter_id = 1;
    line->answer.revision = referee.revisions[line->swap.group];
    line->answer.record = referee.records[line->swap.group];
    line->answer.all = referee.plan.is_sharded ? copy_all() : NULL;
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

/* The record and the map go through their encodings, as they do for etcd. */
static void swap_record(struct arbiter *arbiter, uint64_t revision, const struct group_record *record)
{
    struct line *line = CONTAINER_OF(arbiter, struct line, arbiter);
    read_record(arbiter);
    line->is_swap = true;
    line->swap.of_map = NULL;
    line->swap.revision = revision;
    char *text = group_record_encode(record);
    if (!group_record_decode(&line->swap.record, bytes_of_string(text)))
        world_fail("a node proposes a malformed record: %s", text);
    free(text);
}

static void swap_map(struct arbiter *arbiter, const struct map_swap *swap)
{
    struct line *line = CONTAINER_OF(arbiter, struct line, arbiter);
    require(!swap->deletes_other);
    read_record(arbiter);
    line->is_swap = true;
    if (!line->of_map)
        line->of_map = world_allocate(sizeof *line->of_map);
    line->swap.of_map = line->of_map;
    *line->of_map = *swap;
    char *text = slot_map_encode(&swap->map);
    if (!slot_map_decode(&line->of_map->map, bytes_of_string(text)))
        world_fail("a node proposes a malformed map: %s", text);
    free(text);
}

static bool take_answer(struct arbiter *arbiter, struct arbiter_answer *answer)
{
    struct line *line = CONTAINER_OF(arbiter, struct line, arbiter);
    if (line->state != LINE_HAS_ANSWER)
        return false;
    line->state = LINE_IDLE;
    *answer = line->answer;
    line->answer.all = NULL;
    return true;
}

void referee_begin(const struct group_plan *plan, unsigned failure_odds)
{
    referee.plan = *plan;
    slot_map_init(&referee.map, 0, NO_GROUP);
    referee.failure_odds = failure_odds;
    for (struct line *line = referee.lines; line < referee.lines + plan->machine_count; line++) {
        line->swap.group = plan->groups[line - referee.lines];
        line->actor = (struct actor){.due_ns = line_due_ns, .act = serve_line};
        scheduler_add(&line->actor);
    }
}

struct arbiter *referee_start(unsigned machine)
{
    referee.lines[machine].arbiter = (struct arbiter){
        .read = read_record, .swap = swap_record, .swap_map = swap_map, .take_answer = take_answer};
    return &referee.lines[machine].arbiter;
}

void referee_stop(unsigned machine)
{
    struct line *line = &referee.lines[machine];
    if (line->state == LINE_CALLS)
        let_go_astray(line);
    free(line->answer.all);
    line->answer.all = NULL;
    line->state = LINE_IDLE;
}

void referee_cut(unsigned machine, uint64_t ns)
{
    referee.lines[machine].cut_until_ns = world_now_ns() + ns;
}

void referee_lose_next_flip(uint64_t cut_ns)
{
    referee.loses_flip = true;
    referee.cut_after_flip_ns = cut_ns;
}

void referee_calm_down(void)
{
    referee.failure_odds = 0;
    referee.loses_flip = false;
}

bool referee_is_at_rest(void)
{
    const struct swap *swap;
    LIST_FOREACH (swap, &referee.late, in_late)
        if (swap->lands_ns != CLOCK_NEVER)
            return false;
    return true;
}

const struct group_record *referee_record(unsigned group)
{
    return referee.revisions[group] ? &referee.records[group] : NULL;
}

const struct slot_map *referee_map(void)
{
    return referee.map_revision ? &referee.map : NULL;
}
