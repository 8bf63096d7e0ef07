#include "types/hash.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/progress.h"
#include "store/row_cursor.h"
#include "types/field_pages.h"
#include "types/member_pack.h"
#include "types/sorted_set.h"

/* A sample of more than this share of the fields is taken in one walk over all of them. */
enum { SPARSE_SAMPLE_SHARE = 16 };

const struct pack_form *const PACK_FORMS[ROW_KIND_COUNT] = {
    [ROW_HASH] = &FIELD_PACK, [ROW_SET] = &MEMBER_PACK, [ROW_SORTED_SET] = &SCORE_PACK};

static const struct large_form *large_form_of(const struct row *row)
{
    return row->kind == ROW_SORTED_SET ? &LARGE_SORTED_SET : &FIELD_PAGES;
}

size_t hash_count(const struct row *row)
{
    if (!row)
        return 0;
    return row->is_large ? types_measure(row).parts : PACK_FORMS[row->kind]->count(row_value(row));
}

bool hash_find(const struct row *row, struct bytes name, struct bytes *value)
{
    if (!row)
        return false;
    /* HMGET's loop takes the direct call inline. */
    if (!row->is_large)
        return row->kind == ROW_HASH ? field_pack_find(row_value(row), name, value)
                                     : PACK_FORMS[row->kind]->find(row_value(row), name, value);
    return large_form_of(row)->find(row_body(row), name, value);
}

uint64_t hash_visit_slice(const struct row *row, uint64_t position, uint64_t until, field_visitor *visit,
                          void *context)
{
    if (row && row->is_large)
        return large_form_of(row)->visit_slice(row_body(row), position, until, visit, context);
    if (row)
        PACK_FORMS[row->kind]->visit(row_value(row), 0, hash_count(row), visit, context);
    return ROW_SLICES_END;
}

static void visit_at(const struct row *row, size_t rank, field_visitor *visit, void *context)
{
    if (row->is_large)
        visit(context, large_form_of(row)->field_at(row_body(row), rank));
    else
        PACK_FORMS[row->kind]->visit(row_value(row), rank, 1, visit, context);
}

void hash_visit_random(const struct row *row, struct random *random, field_visitor *visit, void *context)
{
    visit_at(row, random_below(random, hash_count(row)), visit, context);
}

struct sample {
    size_t wanted, unseen;
    struct random *random;
    field_visitor *visit;
    void *context;
};

static void visit_by_chance(void *context, struct field field)
{
    struct sample *sample = context;
    if (random_below(sample->random, sample->unseen--) < sample->wanted) {
        sample->wanted--;
        sample->visit(sample->context, field);
    }
}

/* Picks until enough were new. False if there is no memory to tell that. */
static bool visit_sparse_sample(const struct row *row, struct sample *sample)
{
    size_t slots = 2 * sample->wanted + 1;
    size_t *seen = memory_try(slots * sizeof *seen); /* ranks plus one */
    if (!seen)
        return false;
    for (memset(seen, 0, slots * sizeof *seen); sample->wanted > 0; progress_show()) {
        size_t rank = random_below(sample->random, sample->unseen), slot = rank % slots;
        while (seen[slot] && seen[slot] != rank + 1)
            slot = (slot + 1) % slots;
        if (seen[slot])
            continue;
        seen[slot] = rank + 1;
        sample->wanted--;
        visit_at(row, rank, sample->visit, sample->context);
    }
    free(seen);
    return true;
}

void hash_visit_sample(const struct row *row, size_t count, struct random *random, field_visitor *visit,
                       void *context)
{
    struct sample sample = {count, hash_count(row), random, visit, context};
    if (count == 1)
        hash_visit_random(row, random, visit, context);
    else if (count > sample.unseen / SPARSE_SAMPLE_SHARE || !row || !row->is_large ||
             !visit_sparse_sample(row, &sample))
        for (uint64_t at = 0; sample.wanted > 0; progress_show())
            at = hash_visit_slice(row, at, HASH_INDEX_END, visit_by_chance, &sample);
}

static bool hash_is_valid(const struct change *change)
{
    if (change->type == CHANGE_PUT)
        return PACK_FORMS[change->kind]->is_valid(change->value);
    return change->number == 0 && (change->type == CHANGE_PUT_PART ||
                                   (change->type == CHANGE_DELETE_PART && change->value.length == 0));
}

static bool set_is_valid(const struct change *change)
{
    return hash_is_valid(change) && (change->type == CHANGE_PUT || change->value.length == 0);
}

static void put_unpacked(void *context, struct field field)
{
    struct row_cursor *cursor = context;
    ROW_TYPES[cursor->row->kind]->amend(
        cursor, &(struct change){.type = CHANGE_PUT_PART, .part = field.name, .value = field.value}, true);
}

bool hash_amend_pack(struct row_cursor *cursor, const struct change *change, bool must)
{
    const struct pack_form *form = PACK_FORMS[cursor->row->kind];
    uint8_t room[FIELD_PACK_BYTES_MAX];
    struct bytes pack = row_value(cursor->row);
    size_t size = change->type == CHANGE_PUT_PART
                      ? form->with(pack, (struct field){change->part, change->value}, room)
                      : form->without(pack, change->part, room);
    if (size > 0)
        return row_cursor_set_value(cursor, bytes_of(room, size), must);
    /* In a body, the fields take up to about this much more. */
    if (!must && !partition_make_room(cursor->partition, FIELD_PACK_BYTES_MAX + change->value.length))
        return false;
    pack.data = memcpy(room, pack.data, pack.length);
    row_cursor_make_large(cursor);
    form->visit(pack, 0, form->count(pack), put_unpacked, cursor);
    return ROW_TYPES[cursor->row->kind]->amend(cursor, change, true);
}

static bool amend(struct row_cursor *cursor, const struct change *change, bool must)
{
    return cursor->row->is_large ? field_pages_amend(row_body(cursor->row), cursor->partition, change, must)
                                 : hash_amend_pack(cursor, change, must);
}

static void *create_hash(struct partition *partition)
{
    return field_pages_create(partition, ROW_HASH);
}

static void *create_set(struct partition *partition)
{
    return field_pages_create(partition, ROW_SET);
}

#define SHARED_FUNCTIONS                                                                               \
    .amend = amend, .part_overhead_bytes = FIELD_PAGES_OVERHEAD_BYTES, .measure = field_pages_measure, \
    .copy_slice = field_pages_copy_slice, .compact_slice = field_pages_compact_slice,                  \
    .free_slice = field_pages_free_slice, .hand_over = field_pages_hand_over

const struct row_type HASH_TYPE = {.name = "hash",
                                   .is_shareable = true,
                                   .is_valid = hash_is_valid,
                                   .create_body = create_hash,
                                   SHARED_FUNCTIONS};
const struct row_type SET_TYPE = {.name = "set",
                                  .is_shareable = true,
                                  .is_valid = set_is_valid,
                                  .create_body = create_set,
                                  SHARED_FUNCTIONS};
