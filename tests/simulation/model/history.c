#include "history.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/require.h"
#include "search.h"
#include "world/host.h"

void history_init(struct group *group, unsigned number, struct table *table)
{
    *group = (struct group){.number = number, .table = table};
    STAILQ_INIT(&group->entries);
}

struct entry *history_add(struct group *group, unsigned connection, unsigned traits)
{
    struct entry *entry = world_allocate(sizeof *entry);
    *entry = (struct entry){.group = group,
                            .connection = connection,
                            .traits = traits,
                            .called = world_moment(),
                            .called_ms = world_unix_ms()};
    STAILQ_INSERT_TAIL(&group->entries, entry, link);
    group->open_count++;
    return entry;
}

void history_add_step(struct entry *entry, struct step *step)
{
    require(entry->step_count < ENTRY_STEPS_MAX);
    entry->steps[entry->step_count++] = step;
}

void history_end(struct entry *entry, enum entry_fate fate)
{
    for (; entry; entry = entry->sibling) {
        require(entry->fate == ENTRY_OPEN);
        entry->fate = fate;
        entry->ended = world_moment();
        entry->ended_ms = world_unix_ms();
        entry->had_one_ldm_since = host_one_ldm_since();
        entry->group->open_count--;
    }
}

static void print_values(const struct value *values)
{
    for (unsigned i = 0; i < GROUP_KEYS; i++)
        if (value_exists(values[i]))
            fprintf(stderr, " %u:%u~%u+%u", i, values[i].number, values[i].padding, values[i].appended);
}

static void print_step(const struct step *step)
{
    fprintf(stderr, "        %s", model_verb_name(step->verb));
    for (unsigned i = 0; i < step->key_count; i++)
        fprintf(stderr, " k%u", step->keys[i]);
    fprintf(stderr, " f%u %" PRId64, step->field, step->number);
    print_values(step->values);
    if (step->fate != STEP_UNANSWERED) {
        fprintf(stderr, " -> status %" PRId64 ", %" PRId64, step->outcome.status, step->outcome.number);
        print_values(step->outcome.values);
    }
    fputc('\n', stderr);
}

static void print_history(const struct group *group, const struct entry *culprit)
{
    for (unsigned key = 0; key < GROUP_KEYS; key++) {
        const struct cell *cell = &group->start.cells[key];
        fprintf(stderr, "k%u starts as kind %d, until %" PRId64 ", %" PRId64, key, cell->kind,
                cell->deadline_ms, cell->counter);
        print_values(cell->values);
        fputc('\n', stderr);
    }
    const struct entry *entry;
    STAILQ_FOREACH (entry, &group->entries, link) {
        if (entry->fate == ENTRY_VOID || entry->called > culprit->ended)
            continue;
        fprintf(stderr,
                "%s moments %" PRIu64 "-%" PRIu64 ", ms %" PRId64 "-%" PRId64 ", client %u, traits %#x%s\n",
                entry == culprit ? ">>>" : "   ", entry->called, entry->ended, entry->called_ms,
                entry->ended_ms, entry->connection, entry->traits,
                entry->fate == ENTRY_UNKNOWN ? ", unanswered" : "");
        for (unsigned i = 0; i < entry->step_count; i++)
            print_step(entry->steps[i]);
    }
}

void history_check(struct group *group)
{
    require(group->open_count == 0);
    struct state audited = group->start;
    const struct entry *culprit = search_for_order(group, &audited);
    if (culprit) {
        if (world_is_narrated())
            print_history(group, culprit);
        world_fail("no order of the operations on group %u explains the %s of client %u at moment %" PRIu64,
                   group->number,
                   culprit->traits & ENTRY_IS_AUDIT ? "audit" : model_verb_name(culprit->steps[0]->verb),
                   culprit->connection, culprit->ended);
    }
    group->start = audited;
    STAILQ_INIT(&group->entries);
}
