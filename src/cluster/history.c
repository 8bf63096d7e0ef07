#include "cluster/history.h"

void history_of_manifest(struct history *history, const struct manifest *manifest, uint64_t last_epoch)
{
    *history = (struct history){.last_epoch = last_epoch, .term_count = manifest->term_count};
    memcpy(history->terms, manifest->terms, manifest->term_count * sizeof *manifest->terms);
}

bool history_is_sound(const struct history *history)
{
    return history->term_count <= MANIFEST_TERMS_MAX &&
           manifest_terms_are_sound(history->terms, history->term_count);
}

uint64_t history_last_term(const struct history *history)
{
    return history->term_count ? history->terms[history->term_count - 1].term : 0;
}

static uint64_t last_epoch_by_end_of(const struct history *history, size_t place)
{
    return place + 1 < history->term_count
               ? MIN(history->last_epoch, history->terms[place + 1].first_epoch - 1)
               : history->last_epoch;
}

struct common_past history_compare(const struct history *one, const struct history *other)
{
    for (size_t i = one->term_count, j = other->term_count; i > 0 && j > 0;) {
        const struct manifest_term *mine = &one->terms[i - 1], *theirs = &other->terms[j - 1];
        if (mine->term == theirs->term && mine->first_epoch == theirs->first_epoch)
            return (struct common_past){
                true, mine->term, MIN(last_epoch_by_end_of(one, i - 1), last_epoch_by_end_of(other, j - 1))};
        if (mine->term > theirs->term)
            i--;
        else
            j--;
    }
    return (struct common_past){0};
}

/* The oldest gives way. A node that knows no later one then needs a whole copy. */
static void append(struct history *history, struct manifest_term term)
{
    if (history->term_count == MANIFEST_TERMS_MAX)
        memmove(history->terms, history->terms + 1, --history->term_count * sizeof *history->terms);
    history->terms[history->term_count++] = term;
}

void history_begin_term(struct history *history, uint64_t term)
{
    while (history->term_count &&
           history->terms[history->term_count - 1].first_epoch > history->last_epoch + 1)
        history->term_count--;
    require(term > history_last_term(history));
    append(history, (struct manifest_term){term, history->last_epoch + 1});
}

void history_adopt(struct history *history, const struct history *primary, struct common_past common)
{
    require(common.exists && history->last_epoch <= common.epoch);
    while (history_last_term(history) > common.term)
        history->term_count--;
    for (size_t i = 0; i < primary->term_count; i++)
        if (primary->terms[i].term > common.term)
            append(history, primary->terms[i]);
}
