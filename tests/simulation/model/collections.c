/* The verbs on lists, sets, sorted sets, streams, and a hash's members. model_apply() has made sure that the
 * first key holds the verb's kind or nothing, unless the verb is VERB_CHECKS_KINDS. */
#include <limits.h>
#include <sys/param.h>

#include "scene.h"

static enum cell_kind kind_of(struct scene at)
{
    return model_verb_kind(at.step->verb);
}

static unsigned count_of(struct scene at)
{
    return contents_count(at.cell->contents);
}

static void fill(struct cell *cell, enum cell_kind kind, const struct contents *contents)
{
    cell->contents = contents;
    settle(cell, kind);
}

static void keep(struct scene at, const struct draft *draft)
{
    fill(at.cell, kind_of(at), draft_finish(draft));
}

static void keep_slice(struct scene at, unsigned first, unsigned count)
{
    if (at.cell->kind)
        fill(at.cell, kind_of(at), contents_slice(at.cell->contents, first, count));
}

static struct outcome with_contents(const struct contents *contents)
{
    return (struct outcome){.status = contents ? BATON_OK : BATON_NO_SUCH_ROW, .contents = contents};
}

static struct outcome read_all(struct scene at)
{
    struct outcome outcome = {.contents = at.cell->contents};
    memcpy(outcome.values, at.cell->values, sizeof outcome.values);
    return outcome;
}

static struct outcome read_count(struct scene at)
{
    return with_number(count_of(at));
}

/* Serves the first key that has anything. */
static struct outcome take_from_any(struct scene at, verb_function *take)
{
    for (unsigned i = 0; i < at.step->key_count; i++) {
        at.cell = cell_at(at, i);
        if (holds_other_than(at.cell, kind_of(at)))
            return with_status(BATON_WRONG_TYPE);
        if (at.cell->kind)
            return (struct outcome){.number = i, .contents = take(at).contents};
    }
    return with_status(BATON_NO_SUCH_ROW);
}

/* Lists */

static struct outcome push(struct scene at)
{
    struct draft *list = draft_begin(at.cell->contents);
    for (unsigned i = 0; i < at.step->value_count; i++)
        draft_insert(list, at.step->verb == VERB_LPUSH ? 0 : list->count, model_element(at.step, i));
    keep(at, list);
    return read_count(at);
}

static struct outcome pop_head(struct scene at)
{
    const struct contents *taken = contents_slice(at.cell->contents, 0, at.step->count);
    keep_slice(at, at.step->count, UINT_MAX);
    return with_contents(taken);
}

static struct outcome pop_tail(struct scene at)
{
    unsigned kept = count_of(at) - MIN(at.step->count, count_of(at));
    struct draft *taken = draft_begin(NULL);
    for (unsigned i = count_of(at); i-- > kept;)
        draft_insert(taken, taken->count, at.cell->contents->elements[i]);
    keep_slice(at, 0, kept);
    return with_contents(draft_finish(taken));
}

static struct outcome pop_any_head(struct scene at)
{
    return take_from_any(at, pop_head);
}

static struct outcome trim_list(struct scene at)
{
    keep_slice(at, at.step->field, at.step->count + 1 - MIN(at.step->field, at.step->count + 1));
    return with_status(BATON_OK);
}

static struct outcome set_element(struct scene at)
{
    if (at.step->count >= count_of(at))
        return with_status(BATON_NO_SUCH_ROW);
    struct draft *list = draft_begin(at.cell->contents);
    list->elements[at.step->count] = model_element(at.step, 0);
    keep(at, list);
    return with_status(BATON_OK);
}

static struct outcome insert_before(struct scene at)
{
    struct draft *list = draft_begin(at.cell->contents);
    unsigned index = draft_find(list, at.step->values[0]);
    if (index == list->count)
        return with_number(at.cell->kind ? -1 : 0);
    draft_insert(list, index, model_element(at.step, 1));
    keep(at, list);
    return read_count(at);
}

static struct outcome remove_equals(struct scene at)
{
    unsigned count_before = count_of(at);
    struct draft *list = draft_begin(at.cell->contents);
    for (unsigned index; (index = draft_find(list, at.step->values[0])) < list->count;)
        draft_remove(list, index);
    keep(at, list);
    return with_number(count_before - list->count);
}

/* A list whose only element goes back into it keeps its deadline. */
static struct outcome move_head_to_tail(struct scene at)
{
    struct cell *target = cell_at(at, 1);
    if (!at.cell->kind)
        return with_status(BATON_NO_SUCH_ROW);
    if (holds_other_than(target, CELL_LIST))
        return with_status(BATON_WRONG_TYPE);
    struct draft *list = draft_begin(target->contents);
    draft_insert(list, list->count, at.cell->contents->elements[0]);
    fill(target, CELL_LIST, draft_finish(list));
    return pop_head(at);
}

/* Sets, sorted sets and hashes */

static struct outcome add_members(struct scene at)
{
    struct draft *members = draft_begin(at.cell->contents);
    int64_t added = 0;
    for (unsigned i = 0; i < at.step->value_count; i++)
        added += draft_put_member(members, model_element(at.step, i));
    keep(at, members);
    return with_number(added);
}

static struct outcome remove_members(struct scene at)
{
    struct draft *members = draft_begin(at.cell->contents);
    int64_t removed = 0;
    for (unsigned i = 0; i < at.step->value_count; i++)
        removed += draft_remove_member(members, at.step->values[i]);
    keep(at, members);
    return with_number(removed);
}

static struct outcome move_member(struct scene at)
{
    struct scene to = {at.state, cell_at(at, 1), at.step};
    if (at.cell->kind && holds_other_than(to.cell, CELL_SET))
        return with_status(BATON_WRONG_TYPE);
    if (!draft_member(draft_begin(at.cell->contents), at.step->values[0]))
        return with_number(0);
    if (to.cell != at.cell) {
        remove_members(at);
        add_members(to);
    }
    return with_number(1);
}

/* In a sorted set's union, a set's members have the score 1, and the highest score wins. */
static struct outcome store_union(struct scene at)
{
    struct draft *all = draft_begin(NULL);
    for (unsigned i = 1; i < at.step->key_count; i++) {
        const struct cell *source = cell_at(at, i);
        if (holds_other_than(source, kind_of(at)) && source->kind != CELL_SET)
            return with_status(BATON_WRONG_TYPE);
        for (unsigned j = 0; j < contents_count(source->contents); j++) {
            struct element member = source->contents->elements[j];
            const struct element *known = draft_member(all, member.name);
            member.number = MAX(member.number, known ? known->number : kind_of(at) == CELL_SORTED_SET);
            draft_put_member(all, member);
        }
    }
    *at.cell = (struct cell){0};
    keep(at, all);
    return read_count(at);
}

static struct outcome increment_score(struct scene at)
{
    struct draft *members = draft_begin(at.cell->contents);
    const struct element *old = draft_member(members, at.step->values[0]);
    struct element member = {at.step->values[0], old ? old->number + 1 : 1};
    draft_put_member(members, member);
    keep(at, members);
    return with_number(member.number);
}

static struct outcome pop_lowest(struct scene at)
{
    const struct contents *before = at.cell->contents;
    struct draft *members = draft_begin(before);
    for (unsigned left = MIN(at.step->count, members->count); left > 0; left--) {
        unsigned lowest = 0;
        for (unsigned i = 1; i < members->count; i++)
            if (members->elements[i].number < members->elements[lowest].number)
                lowest = i;
        draft_remove(members, lowest);
    }
    keep(at, members);
    struct draft *taken = draft_begin(before);
    for (unsigned i = count_of(at); i-- > 0;)
        draft_remove_member(taken, at.cell->contents->elements[i].name);
    return (struct outcome){.contents = draft_finish(taken)};
}

static struct outcome pop_any_lowest(struct scene at)
{
    return take_from_any(at, pop_lowest);
}

/* Streams. One has at most one group, which has one consumer. */

/* The index of the first whose id is at least that. */
static unsigned seek(const struct contents *entries, int64_t id)
{
    unsigned index = 0;
    while (index < contents_count(entries) && entries->elements[index].number < id)
        index++;
    return index;
}

static bool remove_id(const struct contents **entries, int64_t id)
{
    unsigned index = seek(*entries, id);
    if (index == seek(*entries, id + 1))
        return false;
    struct draft *rest = draft_begin(*entries);
    draft_remove(rest, index);
    *entries = draft_finish(rest);
    return true;
}

static struct outcome add_entry(struct scene at)
{
    struct draft *entries = draft_begin(at.cell->contents);
    draft_insert(entries, entries->count, (struct element){at.step->values[0], (uint32_t)++at.cell->counter});
    keep(at, entries);
    return with_number(at.cell->counter);
}

static struct outcome delete_entry(struct scene at)
{
    return with_number(remove_id(&at.cell->contents, at.step->number));
}

static struct outcome trim_stream(struct scene at)
{
    unsigned excess = count_of(at) - MIN(at.step->count, count_of(at));
    keep_slice(at, excess, UINT_MAX);
    return with_number(excess);
}

static struct outcome read_after(struct scene at)
{
    return with_contents(
        contents_slice(at.cell->contents, seek(at.cell->contents, at.step->number + 1), at.step->count));
}

static struct outcome read_last_id(struct scene at)
{
    return at.cell->kind ? with_number(at.cell->counter) : with_status(BATON_NO_SUCH_ROW);
}

static struct outcome create_group(struct scene at)
{
    if (at.cell->next_for_group)
        return with_status(BATON_ROW_EXISTS);
    at.cell->kind = CELL_STREAM;
    at.cell->next_for_group = 1;
    return with_status(BATON_OK);
}

static struct outcome read_group(struct scene at)
{
    return at.cell->kind ? with_number(at.cell->next_for_group) : with_status(BATON_NO_SUCH_ROW);
}

static struct outcome deliver(struct scene at)
{
    if (!at.cell->next_for_group)
        return with_status(NO_STREAM_GROUP);
    const struct contents *entries =
        contents_slice(at.cell->contents, seek(at.cell->contents, at.cell->next_for_group), at.step->count);
    struct draft *pending = draft_begin(at.cell->pending);
    for (unsigned i = 0; i < contents_count(entries); i++) {
        draft_insert(pending, pending->count, (struct element){.number = entries->elements[i].number});
        at.cell->next_for_group = entries->elements[i].number + 1;
    }
    at.cell->pending = draft_finish(pending);
    return with_contents(entries);
}

static struct outcome acknowledge(struct scene at)
{
    return with_number(remove_id(&at.cell->pending, at.step->number));
}

static struct outcome read_pending(struct scene at)
{
    return at.cell->next_for_group ? (struct outcome){.contents = at.cell->pending}
                                   : with_status(NO_STREAM_GROUP);
}

/* A key of another kind leaves a client blocked, unless it reads for a group. */
static struct outcome check_nothing_to_take(struct scene at)
{
    enum verb verb = at.step->field;
    const struct cell *cell = at.cell;
    bool must_wake = cell->kind == model_verb_kind(verb);
    if (verb == VERB_XREAD)
        must_wake &= seek(cell->contents, at.step->number + 1) < count_of(at);
    else if (verb == VERB_XREADGROUP)
        must_wake = !cell->next_for_group || seek(cell->contents, cell->next_for_group) < count_of(at);
    return with_number(must_wake);
}

verb_function *const COLLECTION_FUNCTIONS[VERB_COUNT] = {
#define FUNCTION_ROW(name, function, kind, traits) [VERB_##name] = (function),
    COLLECTION_VERBS(FUNCTION_ROW)
#undef FUNCTION_ROW
};
