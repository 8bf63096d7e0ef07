#include "surveys.h"

#include <sys/param.h>

#include "key_set.h"

static bool may_have_run_during(const struct entry *entry, const struct entry *survey)
{
    return entry->fate != ENTRY_VOID && entry->called < survey->ended && entry->ended > survey->called;
}

static bool is_atomic_command(const struct entry *entry)
{
    if (!(entry->traits & ENTRY_IS_COMMAND))
        return false;
    for (unsigned i = 0; i < entry->step_count; i++)
        for (unsigned j = 0; j < entry->steps[i]->key_count; j++)
            if (entry->steps[i]->keys[j] != entry->steps[0]->keys[0])
                return true;
    return false;
}

static void add_written_keys(struct key_set *keys, const struct entry *entry)
{
    for (unsigned i = 0; i < entry->step_count; i++)
        if (model_verb_has(entry->steps[i]->verb, VERB_WRITES) && entry->steps[i]->verb != VERB_WATCH)
            key_set_add_step(keys, entry->steps[i]);
}

/* KEYS and DBSIZE see an atomic command whole, and their own connection in order. Any other write that runs
 * meanwhile blurs its keys. */
static struct key_set blurred_keys(const struct entries *entries, const struct entry *survey)
{
    struct key_set keys = {0};
    const struct entry *entry;
    STAILQ_FOREACH (entry, entries, link)
        if (may_have_run_during(entry, survey) && entry->connection != survey->connection &&
            !(entry->traits & ENTRY_IS_GLIMPSE) && !is_atomic_command(entry))
            add_written_keys(&keys, entry);
    return keys;
}

static void list_apart(const struct entry *survey, const struct step *step, unsigned index)
{
    struct step *alone = model_create_step(VERB_EXISTS, 1);
    alone->keys[0] = step->keys[index];
    alone->outcome = step->key_outcomes[index];
    struct entry *entry = history_add_scanned(alone, survey->called, survey->called_ms);
    entry->ended = survey->ended;
    entry->ended_ms = survey->ended_ms;
}

/* A blurred key may or may not be counted. It is listed as a scan would, unless an EXEC's other commands may
 * have changed it. */
static void take_out_blurred_keys(const struct entries *entries, const struct entry *survey,
                                  struct step *step)
{
    struct key_set blurred = blurred_keys(entries, survey);
    unsigned kept = 0;
    for (unsigned i = 0; i < step->key_count; i++) {
        if (!key_set_has(&blurred, step->keys[i])) {
            if (step->key_outcomes)
                step->key_outcomes[kept] = step->key_outcomes[i];
            step->keys[kept++] = step->keys[i];
        } else if (step->verb == VERB_DBSIZE) {
            step->number++;
        } else if (step->key_outcomes && survey->step_count == 1) {
            list_apart(survey, step, i);
        }
    }
    step->key_count = kept;
}

/* A scan may miss a commit that was under way when it began, though others have seen some of it. */
static void backdate_scanned_rows(struct entries *entries, const struct entry *transaction)
{
    struct key_set written = {0};
    add_written_keys(&written, transaction);
    struct entry *row;
    STAILQ_FOREACH (row, entries, link)
        if (row->traits & ENTRY_IS_SCANNED && row->called < transaction->ended &&
            key_set_meets_step(&written, row->steps[0]))
            row->called = MIN(row->called, transaction->called);
}

void surveys_loosen(struct entries *entries)
{
    const struct entry *entry;
    STAILQ_FOREACH (entry, entries, link)
        for (unsigned i = 0; i < entry->step_count; i++)
            if (model_verb_has(entry->steps[i]->verb, VERB_SURVEYS) && entry->steps[i]->fate == STEP_ANSWERED)
                take_out_blurred_keys(entries, entry, entry->steps[i]);
    STAILQ_FOREACH (entry, entries, link)
        if (entry->traits & ENTRY_IS_TRANSACTION && entry->fate != ENTRY_VOID)
            backdate_scanned_rows(entries, entry);
}
