#include "model.h"

#include "scene.h"

enum { NO_KEY = -2, NO_DEADLINE = -1, SCORES = 9 };

static struct cell plain(struct value value)
{
    return (struct cell){.kind = CELL_PLAIN, .values = {value}};
}

static struct outcome read_plain(struct scene at)
{
    if (!at.cell->kind)
        return with_status(BATON_NO_SUCH_ROW);
    return (struct outcome){.number = at.cell->counter, .values = {at.cell->values[0]}};
}

static struct outcome write_plain(struct scene at)
{
    *at.cell = plain(at.step->values[0]);
    at.cell->counter = at.step->number;
    return with_status(BATON_OK);
}

static struct outcome insert_plain(struct scene at)
{
    return at.cell->kind ? with_status(BATON_ROW_EXISTS) : write_plain(at);
}

static struct outcome set_text(struct scene at)
{
    if (!at.cell->kind)
        return with_status(BATON_NO_SUCH_ROW);
    at.cell->values[0] = at.step->values[0];
    return with_status(BATON_OK);
}

static struct outcome update_plain(struct scene at)
{
    if (at.cell->kind == CELL_PLAIN)
        at.cell->counter = at.step->number;
    return set_text(at);
}

static struct outcome delete_one(struct scene at)
{
    int status = at.cell->kind ? BATON_OK : BATON_NO_SUCH_ROW;
    *at.cell = (struct cell){0};
    return with_status(status);
}

static struct outcome add_to_counter(struct scene at)
{
    if (!at.cell->kind)
        return with_status(BATON_NO_SUCH_ROW);
    return at.cell->counter % ADD_ABORTS_EVERY ? with_number(++at.cell->counter) : with_status(ADD_ABORTED);
}

static struct outcome set_until(struct scene at)
{
    *at.cell = plain(at.step->values[0]);
    at.cell->deadline_ms = at.step->number;
    return with_status(BATON_OK);
}

static struct outcome swap(struct scene at)
{
    struct outcome outcome = read_plain(at);
    *at.cell = plain(at.step->values[0]);
    return outcome;
}

static struct outcome take(struct scene at)
{
    struct outcome outcome = read_plain(at);
    *at.cell = (struct cell){0};
    return outcome;
}

static struct outcome increment_value(struct value *value)
{
    return value->padding || value->appended ? with_status(BATON_TYPE_MISMATCH)
                                             : with_number(++value->number);
}

static struct outcome increment(struct scene at)
{
    at.cell->kind = CELL_PLAIN;
    return increment_value(&at.cell->values[0]);
}

static struct outcome append(struct scene at)
{
    at.cell->kind = CELL_PLAIN;
    at.cell->values[0].appended++;
    return with_number((int64_t)value_length(at.cell->values[0]));
}

static struct outcome expire(struct scene at)
{
    if (at.cell->kind)
        at.cell->deadline_ms = at.step->number;
    return with_number(at.cell->kind != CELL_ABSENT);
}

static struct outcome persist(struct scene at)
{
    bool had_deadline = at.cell->deadline_ms;
    at.cell->deadline_ms = 0;
    return with_number(had_deadline);
}

static struct outcome read_deadline(struct scene at)
{
    return with_number(at.cell->deadline_ms ? at.cell->deadline_ms : at.cell->kind ? NO_DEADLINE : NO_KEY);
}

static struct outcome set_field_range(struct scene at, unsigned first, unsigned count)
{
    at.cell->kind = CELL_HASH;
    int64_t added = 0;
    for (unsigned i = 0; i < count; i++) {
        added += !value_exists(at.cell->values[first + i]);
        at.cell->values[first + i] = at.step->values[i];
    }
    return with_number(added);
}

static struct outcome set_field(struct scene at)
{
    return set_field_range(at, at.step->field, 1);
}

static struct outcome set_fields(struct scene at)
{
    return set_field_range(at, 0, HASH_FIELDS);
}

static struct outcome delete_field(struct scene at)
{
    bool existed = value_exists(at.cell->values[at.step->field]);
    at.cell->values[at.step->field] = (struct value){0};
    settle(at.cell, CELL_HASH);
    return with_number(existed);
}

static struct outcome increment_field(struct scene at)
{
    at.cell->kind = CELL_HASH;
    return increment_value(&at.cell->values[at.step->field]);
}

static struct outcome read_fields(struct scene at)
{
    struct outcome outcome = {0};
    memcpy(outcome.values, at.cell->values, sizeof at.cell->values);
    return outcome;
}

static struct outcome read_if_plain(struct scene at)
{
    return at.cell->kind == CELL_PLAIN ? read_plain(at) : with_status(BATON_OK);
}

static struct outcome count_many(struct scene at)
{
    int64_t count = 0;
    for (unsigned i = 0; i < at.step->key_count; i++)
        count += cell_at(at, i)->kind != CELL_ABSENT;
    return with_number(count);
}

static struct outcome count_roughly(struct scene at)
{
    int64_t least = count_many(at).number, told = at.step->outcome.number;
    return with_number(told >= least && told <= least + at.step->number ? told : least);
}

static struct outcome insert_many(struct scene at)
{
    if (count_many(at).number > 0)
        return with_number(0);
    for (unsigned i = 0; i < at.step->key_count; i++)
        *cell_at(at, i) = plain(at.step->values[i]);
    return with_number(1);
}

static struct outcome delete_many(struct scene at)
{
    int64_t count = 0;
    for (unsigned i = 0; i < at.step->key_count; i++) {
        count += cell_at(at, i)->kind != CELL_ABSENT;
        *cell_at(at, i) = (struct cell){0};
    }
    return with_number(count);
}

static struct outcome move(struct scene at)
{
    struct cell moved = *at.cell;
    if (!moved.kind)
        return with_status(BATON_NO_SUCH_ROW);
    *at.cell = (struct cell){0};
    *cell_at(at, 1) = moved;
    return with_status(BATON_OK);
}

static struct outcome move_if_free(struct scene at)
{
    return with_number(!cell_at(at, 1)->kind && move(at).status == BATON_OK);
}

static struct outcome copy(struct scene at)
{
    if (!at.cell->kind)
        return with_number(0);
    at.cell->may_have_twin = true;
    *cell_at(at, 1) = *at.cell;
    return with_number(1);
}

static struct outcome exchange(struct scene at)
{
    struct cell other = *cell_at(at, 1);
    *cell_at(at, 1) = *at.cell;
    *at.cell = other;
    return with_status(BATON_OK);
}

static struct outcome clear(struct scene at)
{
    *at.cell = (struct cell){0};
    return with_status(BATON_OK);
}

static struct outcome watch(struct scene at)
{
    at.cell->watchers |= (uint32_t)at.step->number;
    return with_status(BATON_OK);
}

static struct outcome check_watch(struct scene at)
{
    return with_status(at.cell->watchers & at.step->number ? BATON_OK : BATON_TRANSACTION_ABORTED);
}

static verb_function *const PLAIN_FUNCTIONS[VERB_COUNT] = {
#define FUNCTION_ROW(name, function, kind, traits) [VERB_##name] = (function),
    PLAIN_VERBS(FUNCTION_ROW)
#undef FUNCTION_ROW
};

static const struct {
    const char *name;
    enum cell_kind kind;
    unsigned traits;
} VERB_TABLE[] = {
#define VERB_ROW(name, function, kind, traits) {#name, CELL_##kind, traits},
    VERBS(VERB_ROW)
#undef VERB_ROW
};

struct outcome model_apply(struct state *state, const struct step *step)
{
    enum verb verb = step->verb;
    struct scene at = {state, &state->cells[step->keys[0]], step};
    if (model_verb_kind(verb) && !model_verb_has(verb, VERB_CHECKS_KINDS) &&
        holds_other_than(at.cell, model_verb_kind(verb)))
        return with_status(BATON_WRONG_TYPE);
    return (verb < FIRST_COLLECTION_VERB ? PLAIN_FUNCTIONS : COLLECTION_FUNCTIONS)[verb](at);
}

enum cell_kind model_verb_kind(enum verb verb)
{
    return VERB_TABLE[verb].kind;
}

const char *model_verb_name(enum verb verb)
{
    return VERB_TABLE[verb].name;
}

bool model_verb_has(enum verb verb, enum verb_trait trait)
{
    return VERB_TABLE[verb].traits & trait;
}

void model_set_value_count(struct step *step, unsigned count)
{
    step->value_count = count;
    step->values = world_allocate(count * sizeof *step->values);
}

struct element model_element(const struct step *step, unsigned index)
{
    struct value name = step->values[index];
    bool has_number = model_verb_has(step->verb, VERB_HAS_NUMBERS);
    return (struct element){name, has_number ? 1 + (name.number + (uint32_t)step->number) % SCORES : 0};
}

struct step *model_create_step(enum verb verb, unsigned key_count)
{
    struct step *step = world_allocate(sizeof *step);
    *step = (struct step){
        .verb = verb, .key_count = key_count, .keys = world_allocate(key_count * sizeof(unsigned))};
    if (model_verb_has(verb, VERB_HAS_VALUES))
        model_set_value_count(step, verb == VERB_HSET_ALL                      ? HASH_FIELDS
                                    : verb == VERB_MSET || verb == VERB_MSETNX ? key_count
                                                                               : 1);
    return step;
}

/* 0 if the step is not taken apart. */
static unsigned keys_in_a_part(const struct step *step)
{
    return model_verb_has(step->verb, VERB_PAIR_BY_PAIR) ? 2 : model_verb_has(step->verb, VERB_KEY_BY_KEY);
}

unsigned model_part_count(const struct step *step)
{
    return keys_in_a_part(step) ? step->key_count / keys_in_a_part(step) : 1;
}

struct step model_part(const struct step *step, unsigned index)
{
    struct step part = *step;
    if (!keys_in_a_part(step))
        return part;
    part.key_count = keys_in_a_part(step);
    part.keys += (size_t)index * part.key_count;
    if (step->value_count) {
        part.value_count = 1;
        part.values += index;
    }
    if (step->key_outcomes)
        part.outcome = step->key_outcomes[index];
    return part;
}
