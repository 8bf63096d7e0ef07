#include "tables/groups.h"

#include "base/memory.h"
#include "tables/sort_order.h"
#include "tables/value.h"

#include <stdalign.h>
#include <stdlib.h>

enum { CHUNK_BYTES_MIN = 4 * KIB, CHUNK_BYTES_MAX = 256 * KIB };
/* A step through the list costs about as much as copying this many bytes. */
enum { BYTES_FOR_A_STEP = 32 };

/* What one term has come to. */
struct total {
    uint64_t count;
    struct baton_value value; /* the least or the greatest; for a sum, just its kind and its scale */
    union {
        __int128 exact_sum;
        long double real_sum;
        struct {
            uint8_t *room; /* for the bytes of `value` */
            size_t room_size;
        };
    };
};

struct group {
    struct bytes key;     /* tagged values, one for each term that groups */
    struct total *totals; /* one for each of the other terms */
    struct group *next[];
};

struct group_chunk {
    struct group_chunk *older;
    size_t room;
    alignas(struct total) uint8_t bytes[];
};

void groups_init(struct groups *groups, struct bytes terms, const struct key_hasher *hasher, size_t bytes_max)
{
    *groups = (struct groups){
        .hasher = hasher, .bytes_max = bytes_max, .term_count = terms.length / sizeof(struct baton_term)};
    bytes_copy((uint8_t *)groups->terms, terms);
    for (size_t i = 0; i < groups->term_count; i++)
        groups->has_group_terms |= groups->terms[i].function == BATON_GROUP_BY;
}

void groups_empty(struct groups *groups)
{
    for (struct group_chunk *chunk; (chunk = groups->chunks); free(chunk))
        groups->chunks = chunk->older;
    memset(groups->first, 0, sizeof groups->first);
    memset(groups->remembered, 0, sizeof groups->remembered);
    groups->level_count = groups->count = groups->bytes = 0;
    buffer_free(&groups->key);
}

static bool is_summed(struct baton_term term)
{
    return term.function == BATON_SUM || term.function == BATON_AVG;
}

int groups_check_terms(const struct groups *groups, const struct baton_wire_layout *layout)
{
    for (const struct baton_term *term = groups->terms; term < groups->terms + groups->term_count; term++) {
        if (term->function > BATON_AVG)
            return BATON_BAD_REQUEST;
        if (term->column >= layout->column_count)
            return BATON_NO_SUCH_COLUMN;
        if (is_summed(*term) && !baton_type_is_number(layout->slots[term->column].type))
            return BATON_TYPE_MISMATCH;
    }
    return BATON_OK;
}

/* NULL if it is refused. */
static void *allocate(struct groups *groups, size_t size)
{
    size = roundup(size, alignof(struct total));
    struct group_chunk *chunk = groups->chunks;
    if (!chunk || chunk->room < size) {
        size_t room = MAX(size, MIN(MAX(groups->bytes, CHUNK_BYTES_MIN), CHUNK_BYTES_MAX));
        groups->is_too_large = groups->bytes + room > groups->bytes_max;
        if (groups->is_too_large || !(chunk = memory_try(sizeof *chunk + room)))
            return NULL;
        *chunk = (struct group_chunk){groups->chunks, room};
        groups->chunks = chunk;
        groups->bytes += room;
    }
    return chunk->bytes + (chunk->room -= size);
}

static int explain_refusal(const struct groups *groups)
{
    return groups->is_too_large ? BATON_TOO_MANY_GROUPS : BATON_BUFFERS_FULL;
}

static struct group *create_group(struct groups *groups, struct bytes key, size_t height)
{
    size_t totals_size = 0;
    for (size_t i = 0; i < groups->term_count; i++)
        totals_size += groups->terms[i].function == BATON_GROUP_BY ? 0 : sizeof(struct total);
    uint8_t *memory =
        allocate(groups, totals_size + sizeof(struct group) + height * sizeof(struct group *) + key.length);
    if (!memory)
        return NULL;
    struct group *group = (void *)(memory + totals_size);
    group->totals = memset(memory, 0, totals_size);
    group->key = bytes_of(group->next + height, key.length);
    bytes_copy((uint8_t *)(group->next + height), key);
    return group;
}

static struct group *search_or_add(struct groups *groups, struct bytes key, uint64_t hash, size_t *work_bytes)
{
    struct group **links[GROUP_LEVELS], **next = groups->first;
    for (size_t level = groups->level_count; level-- > 0; links[level] = &next[level]) {
        for (; next[level]; next = next[level]->next) {
            *work_bytes += BYTES_FOR_A_STEP + key.length;
            int order = sort_order_compare_written(next[level]->key, key);
            if (order == 0)
                return next[level];
            if (order > 0)
                break;
        }
    }
    /* A quarter of each level's groups reach the next. */
    size_t height = 1 + (size_t)__builtin_ctzll(hash | UINT64_C(1) << 2 * (GROUP_LEVELS - 1)) / 2;
    struct group *group = create_group(groups, key, height);
    for (size_t level = 0; group && level < height; level++) {
        struct group **link = level < groups->level_count ? links[level] : &groups->first[level];
        group->next[level] = *link;
        *link = group;
    }
    groups->level_count = MAX(groups->level_count, height);
    groups->count++;
    return group;
}

/* NULL if it is new, and there is no memory. */
static struct group *find_or_add(struct groups *groups, struct bytes key, size_t *work_bytes)
{
    uint64_t hash = key_hash(groups->hasher, key);
    struct group **remembered = &groups->remembered[key_hash_position(hash) % GROUPS_REMEMBERED];
    if (!*remembered || !bytes_equal((*remembered)->key, key))
        *remembered = search_or_add(groups, key, hash, work_bytes);
    return *remembered;
}

static bool keep_if_extreme(struct groups *groups, struct total *total, struct baton_term term,
                            struct baton_value value)
{
    if (total->count > 0 && value_compare(value, total->value) != (term.function == BATON_MIN ? -1 : 1))
        return true;
    if (value.kind == BATON_KIND_BYTES && value.length > total->room_size) {
        total->room_size = MAX(value.length, 2 * total->room_size);
        if (!(total->room = allocate(groups, total->room_size)))
            return false;
    }
    total->value = value;
    if (value.kind == BATON_KIND_BYTES) {
        bytes_copy(total->room, bytes_of(value.bytes, value.length));
        total->value.bytes = total->room;
    }
    return true;
}

static inline bool add_total(struct groups *groups, struct total *total, struct baton_term term,
                             const struct total *part)
{
    if (part->count == 0)
        return true;
    if (is_summed(term)) {
        total->value = part->value;
        if (part->value.kind == BATON_KIND_REAL)
            total->real_sum += part->real_sum;
        else
            total->exact_sum += part->exact_sum;
    } else if (term.function >= BATON_MIN && !keep_if_extreme(groups, total, term, part->value)) {
        return false;
    }
    total->count += part->count;
    return true;
}

static struct total total_of_row(struct tuple row, struct baton_term term)
{
    struct total one = {.value =
                            term.function == BATON_COUNT_ROWS ? baton_int(1) : tuple_get(row, term.column)};
    one.count = one.value.kind != BATON_KIND_NULL;
    if (one.value.kind == BATON_KIND_REAL)
        one.real_sum = one.value.real;
    else
        one.exact_sum = one.value.kind == BATON_KIND_UINT ? (__int128)one.value.natural : one.value.integer;
    return one;
}

static struct group *group_of_row(struct groups *groups, struct tuple row, size_t *work_bytes)
{
    if (!groups->has_group_terms && groups->first[0])
        return groups->first[0];
    buffer_clear(&groups->key);
    for (const struct baton_term *term = groups->terms; term < groups->terms + groups->term_count; term++) {
        if (term->function != BATON_GROUP_BY)
            continue;
        groups->is_too_large = groups->key.length + tuple_get(row, term->column).length > groups->bytes_max;
        if (groups->is_too_large)
            return NULL;
        tuple_append_column(row, term->column, &groups->key);
    }
    *work_bytes += groups->key.length;
    return groups->key.failed ? NULL : find_or_add(groups, buffer_bytes(&groups->key), work_bytes);
}

int groups_add_row(struct groups *groups, struct tuple row, size_t *work_bytes)
{
    struct group *group = group_of_row(groups, row, work_bytes);
    if (!group)
        return explain_refusal(groups);
    struct total *total = group->totals;
    for (const struct baton_term *term = groups->terms; term < groups->terms + groups->term_count; term++) {
        if (term->function == BATON_GROUP_BY)
            continue;
        struct total one = total_of_row(row, *term);
        *work_bytes += BYTES_FOR_A_STEP + one.value.length;
        if (!add_total(groups, total++, *term, &one))
            return explain_refusal(groups);
    }
    return BATON_OK;
}

int groups_merge(struct groups *groups, const struct groups *part)
{
    if (!groups->has_group_terms && !find_or_add(groups, bytes_of(NULL, 0), &(size_t){0}))
        return explain_refusal(groups);
    for (const struct group *from = part->first[0]; from; from = from->next[0]) {
        struct group *group = find_or_add(groups, from->key, &(size_t){0});
        if (!group)
            return explain_refusal(groups);
        for (size_t i = 0, total = 0; i < groups->term_count; i++) {
            if (groups->terms[i].function == BATON_GROUP_BY)
                continue;
            if (!add_total(groups, &group->totals[total], groups->terms[i], &from->totals[total]))
                return explain_refusal(groups);
            total++;
        }
    }
    return BATON_OK;
}

static int conclude_sum(const struct total *total, struct baton_value *sum)
{
    bool is_decimal = total->value.kind == BATON_KIND_DECIMAL;
    __int128 exact = total->exact_sum;
    if (total->value.kind == BATON_KIND_REAL)
        *sum = baton_real((double)total->real_sum);
    else if (exact < INT64_MIN || exact > (is_decimal ? (__int128)INT64_MAX : (__int128)UINT64_MAX))
        return BATON_OUT_OF_RANGE;
    else if (is_decimal)
        *sum = baton_decimal((int64_t)exact, total->value.length);
    else
        *sum = exact > INT64_MAX ? baton_uint((uint64_t)exact) : baton_int((int64_t)exact);
    return BATON_OK;
}

static int conclude(const struct total *total, struct baton_term term, struct baton_value *value)
{
    *value = term.function < BATON_SUM ? baton_uint(total->count) : total->value;
    if (total->count == 0 || !is_summed(term))
        return BATON_OK;
    if (term.function == BATON_SUM)
        return conclude_sum(total, value);
    long double sum = total->value.kind == BATON_KIND_REAL
                          ? total->real_sum
                          : (long double)total->exact_sum / baton_wire_power_of_ten(total->value.length);
    *value = baton_real((double)(sum / total->count));
    return BATON_OK;
}

int groups_take(struct groups *groups, struct buffer *rows)
{
    const struct group *group = groups->first[0];
    groups->first[0] = group->next[0];
    struct tuple_output output;
    tuple_output_clear(&output);
    int status = BATON_OK;
    for (size_t i = 0, total = 0, at = 0; status == BATON_OK && i < groups->term_count; i++) {
        struct baton_value value;
        if (groups->terms[i].function == BATON_GROUP_BY)
            at += baton_wire_value_read(group->key.data + at, group->key.length - at, &value);
        else
            status = conclude(&group->totals[total++], groups->terms[i], &value);
        if (status == BATON_OK)
            status = tuple_output_add(&output, value);
    }
    if (status == BATON_OK)
        tuple_output_append_row(&output, rows);
    return status;
}
