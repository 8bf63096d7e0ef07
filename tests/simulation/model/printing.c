#include "printing.h"

#include <inttypes.h>
#include <stdio.h>

static void print_values(const struct value *values, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (value_exists(values[i]))
            fprintf(stderr, " %u:%u~%u+%u", i, values[i].number, values[i].padding, values[i].appended);
}

static void print_contents(const struct contents *contents)
{
    for (unsigned i = 0; i < contents_count(contents); i++)
        fprintf(stderr, " %u=%u", contents->elements[i].name.number, contents->elements[i].number);
}

static void print_step(const struct step *step)
{
    fprintf(stderr, "        %s", model_verb_name(step->verb));
    for (unsigned i = 0; i < step->key_count; i++)
        fprintf(stderr, " k%u", step->keys[i]);
    fprintf(stderr, " f%u #%u %" PRId64, step->field, step->count, step->number);
    print_values(step->values, step->value_count);
    if (step->fate != STEP_UNANSWERED) {
        fprintf(stderr, " -> status %" PRId64 ", %" PRId64, step->outcome.status, step->outcome.number);
        print_values(step->outcome.values, HASH_FIELDS);
        print_contents(step->outcome.contents);
    }
    fputc('\n', stderr);
}

static bool meets(const struct entry *entry, const struct key_set *keys)
{
    for (unsigned i = 0; i < entry->step_count; i++)
        if (key_set_meets_step(keys, entry->steps[i]))
            return true;
    return false;
}

static void print_entry(const struct entry *entry, const struct refutation *refutation)
{
    bool is_culprit = entry == refutation->culprit;
    if (!is_culprit && !meets(entry, &refutation->keys))
        return;
    fprintf(stderr,
            "%s moments %" PRIu64 "-%" PRIu64 ", ms %" PRId64 "-%" PRId64 ", client %u, traits %#x%s\n",
            is_culprit ? ">>>" : "   ", entry->called, entry->ended, entry->called_ms, entry->ended_ms,
            entry->connection, entry->traits, entry->fate == ENTRY_UNKNOWN ? ", unanswered" : "");
    for (unsigned i = 0; i < entry->step_count; i++) {
        for (unsigned j = 0; j < model_part_count(entry->steps[i]); j++) {
            struct step part = model_part(entry->steps[i], j);
            if (key_set_meets_step(&refutation->keys, &part))
                print_step(&part);
        }
    }
}

/* An unanswered entry counts as done if a reply showed one of its values, which may be in any of its keys. */
static struct refutation widen(const struct entries *entries, const struct refutation *refutation)
{
    struct refutation wider = *refutation;
    const struct entry *entry;
    STAILQ_FOREACH (entry, entries, link)
        if (entry->fate == ENTRY_UNKNOWN && meets(entry, &refutation->keys))
            for (unsigned i = 0; i < entry->step_count; i++)
                if (entry->steps[i]->value_count > 0)
                    key_set_add_step(&wider.keys, entry->steps[i]);
    return wider;
}

void printing_show(const struct entries *entries, const struct state *start,
                   const struct refutation *refutation)
{
    struct refutation shown = widen(entries, refutation);
    for (unsigned key = 0; key < KEYS_MAX; key++) {
        const struct cell *cell = &start->cells[key];
        if (!key_set_has(&shown.keys, key))
            continue;
        fprintf(stderr, "k%u starts as kind %d, until %" PRId64 ", %" PRId64, key, cell->kind,
                cell->deadline_ms, cell->counter);
        print_values(cell->values, HASH_FIELDS);
        print_contents(cell->contents);
        fputc('\n', stderr);
    }
    const struct entry *entry;
    STAILQ_FOREACH (entry, entries, link)
        if (entry->fate != ENTRY_VOID)
            print_entry(entry, &shown);
}
