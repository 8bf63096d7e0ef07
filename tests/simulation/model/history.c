#include "history.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/require.h"
#include "printing.h"
#include "search.h"
#include "surveys.h"
#include "world/host.h"

static struct {
    struct state start;
    struct entries entries;
    unsigned open_count, open_bulk_count, open_counts[CONNECTIONS_MAX + 1];
    double tangle;
} history = {.entries = STAILQ_HEAD_INITIALIZER(history.entries), .tangle = 1};

static void count_open(const struct entry *entry, int change)
{
    history.open_count += change;
    if (entry->traits & ENTRY_IS_BULK) {
        history.open_bulk_count += change;
    } else if (entry->connection) {
        unsigned *count = &history.open_counts[entry->connection];
        history.tangle /= *count + 1;
        *count += change;
        history.tangle *= *count + 1;
    }
}

struct entry *history_add(unsigned connection, unsigned traits)
{
    struct entry *entry = world_allocate(sizeof *entry);
    *entry = (struct entry){
        .connection = connection, .traits = traits, .called = world_moment(), .called_ms = world_unix_ms()};
    STAILQ_INSERT_TAIL(&history.entries, entry, link);
    count_open(entry, 1);
    return entry;
}

void history_add_step(struct entry *entry, struct step *step)
{
    /* The array is full whenever the count is a power of two. */
    unsigned count = entry->step_count++;
    if ((count & (count - 1)) == 0) {
        struct step **steps = world_allocate((2 * (size_t)count + 1) * sizeof(struct step *));
        for (unsigned i = 0; i < count; i++)
            steps[i] = entry->steps[i];
        entry->steps = steps;
    }
    entry->steps[count] = step;
}

void history_end(struct entry *entry, enum entry_fate fate)
{
    if (!entry)
        return;
    require(entry->fate == ENTRY_OPEN);
    entry->fate = fate;
    entry->ended = world_moment();
    entry->ended_ms = world_unix_ms();
    entry->had_one_ldm_since = host_one_ldm_since();
    count_open(entry, -1);
}

struct entry *history_add_scanned(struct step *step, uint64_t moment, int64_t called_ms)
{
    struct entry *entry = history_add(0, ENTRY_IS_SCANNED);
    entry->called = moment;
    entry->called_ms = called_ms;
    step->fate = STEP_ANSWERED;
    history_add_step(entry, step);
    history_end(entry, ENTRY_DONE);
    return entry;
}

void history_prove(struct entry *entry)
{
    world_count(TALLY_PROVEN, entry->fate == ENTRY_UNKNOWN && !(entry->traits & ENTRY_IS_PROVEN));
    entry->traits |= ENTRY_IS_PROVEN;
}

struct entries *history_entries(void)
{
    return &history.entries;
}

double history_tangle(void)
{
    return history.tangle;
}

unsigned history_open_bulk_count(void)
{
    return history.open_bulk_count;
}

/* An audit reads a key as a string or row first. If it is neither, only the reads of its own kind succeed. */
static void start_from(const struct step *step)
{
    struct cell *cell = &history.start.cells[step->keys[0]];
    const struct outcome *outcome = &step->outcome;
    if (step->verb == VERB_READ)
        *cell = (struct cell){.kind = outcome->status == BATON_NO_SUCH_ROW ? CELL_ABSENT : CELL_PLAIN};
    if (outcome->status != BATON_OK || !cell->kind)
        return;
    switch (step->verb) {
    case VERB_EXPIRETIME:
        cell->deadline_ms = MAX(outcome->number, 0);
        break;
    case VERB_XINFO_STREAM:
        cell->counter = outcome->number;
        break;
    case VERB_XINFO_GROUPS:
        cell->next_for_group = outcome->number;
        break;
    case VERB_XPENDING:
        cell->pending = outcome->contents;
        break;
    default:
        *cell = (struct cell){.kind = model_verb_kind(step->verb),
                              .may_have_twin = scenario.has_copies,
                              .counter = outcome->number,
                              .contents = outcome->contents};
        memcpy(cell->values, outcome->values, sizeof cell->values);
    }
}

static _Noreturn void fail(const struct refutation *refutation)
{
    const struct entry *culprit = refutation->culprit;
    if (world_is_narrated())
        printing_show(&history.entries, &history.start, refutation);
    world_fail("no order of the operations explains the %s of client %u at moment %" PRIu64,
               culprit->traits & ENTRY_IS_AUDIT ? "audit" : model_verb_name(culprit->steps[0]->verb),
               culprit->connection, culprit->ended);
}

void history_check(void)
{
    require(history.open_count == 0);
    if (STAILQ_EMPTY(&history.entries))
        return;
    surveys_loosen(&history.entries);
    struct refutation refutation;
    enum verdict verdict = search_for_order(&history.entries, &history.start, &refutation);
    if (verdict == VERDICT_REFUTED)
        fail(&refutation);
    if (verdict == VERDICT_TOO_TANGLED)
        world_note_unchecked();
    const struct entry *entry;
    STAILQ_FOREACH (entry, &history.entries, link) {
        if (verdict == VERDICT_EXPLAINED && entry->fate == ENTRY_DONE)
            world_count(TALLY_CHECKED, entry->step_count);
        for (unsigned i = 0; entry->traits & ENTRY_IS_AUDIT && i < entry->step_count; i++)
            start_from(entry->steps[i]);
    }
    STAILQ_INIT(&history.entries);
}

const struct cell *history_start_of(unsigned key)
{
    return &history.start.cells[key];
}
