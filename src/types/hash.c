#include "types/hash.h"

#include "base/progress.h"
#include "store/row_cursor.h"
#include "types/types.h"

enum { VISIT_SLICE_BYTES = 256 * KIB, FREE_SLICE_BUCKETS = 128 };

struct large_hash {
    struct hash_index fields;
    size_t bytes; /* of all names and values */
};

size_t hash_count(const struct row *row)
{
    if (!row)
        return 0;
    const struct large_hash *large = row->is_large ? row_body(row) : NULL;
    return large ? counter_get(&large->fields.count) : field_pack_count(row_value(row));
}

bool hash_find(const struct row *row, struct bytes name, struct bytes *value)
{
    if (!row)
        return false;
    if (!row->is_large)
        return field_pack_find(row_value(row), name, value);
    const struct hash_index *fields = &((struct large_hash *)row_body(row))->fields;
    struct hash_place place;
    const struct row *field = hash_index_find(fields, key_hash(fields->hasher, name), name, &place);
    if (field)
        *value = row_value(field);
    return field;
}

static uint64_t as_slice_position(uint64_t position)
{
    return position < HASH_INDEX_END ? position : ROW_SLICES_END;
}

static uint64_t walk(struct large_hash *large, uint64_t position, size_t bytes, hash_visitor *visit,
                     void *context)
{
    size_t total_bytes = large->bytes + counter_get(&large->fields.count) * sizeof(struct row);
    return as_slice_position(
        hash_index_walk_bytes(&large->fields, position, total_bytes, bytes, visit, context));
}

struct field_visit {
    field_visitor *visit;
    void *context;
};

static bool visit_field(void *context, struct row *row)
{
    const struct field_visit *visit = context;
    visit->visit(visit->context, (struct field){row_key(row), row_value(row)});
    return false;
}

uint64_t hash_visit_slice(const struct row *row, uint64_t position, field_visitor *visit, void *context)
{
    if (!row)
        return ROW_SLICES_END;
    if (row->is_large)
        return walk(row_body(row), position, VISIT_SLICE_BYTES, visit_field,
                    &(struct field_visit){visit, context});
    struct field field;
    for (struct bytes fields = field_pack_fields(row_value(row)); field_pack_next(&fields, &field);)
        visit(context, field);
    return ROW_SLICES_END;
}

static bool is_valid(const struct change *change)
{
    if (change->type == CHANGE_PUT)
        return field_pack_is_valid(change->value);
    return change->number == 0 && (change->type == CHANGE_PUT_PART ||
                                   (change->type == CHANGE_DELETE_PART && change->value.length == 0));
}

/* No query thread looks into a large hash, so its fields are freed at once. */
static bool amend_large(struct row_cursor *cursor, const struct change *change, bool must)
{
    struct large_hash *large = row_body(cursor->row);
    uint64_t hash = key_hash(large->fields.hasher, change->part);
    struct hash_place place;
    struct row *old_field = hash_index_find(&large->fields, hash, change->part, &place);
    if (change->type == CHANGE_PUT_PART) {
        struct row *field =
            row_cursor_build_part(cursor->partition, change->part, change->value, old_field, must);
        if (!field)
            return false;
        large->bytes += change->part.length + change->value.length;
        if (old_field)
            hash_index_replace(place, field);
        else
            hash_index_insert(&large->fields, hash, field);
    } else if (old_field) {
        hash_index_remove(&large->fields, hash, place);
        /* No idle time comes to this index, so it must keep up with the deletions. */
        hash_index_tidy(&large->fields);
    }
    if (old_field) {
        large->bytes -= (size_t)old_field->key_length + old_field->value_length;
        arena_free(large->fields.arena, old_field, row_size(old_field));
    }
    return true;
}

static void unpack(struct row_cursor *cursor)
{
    uint8_t copy[FIELD_PACK_BYTES_MAX];
    bytes_copy(copy, row_value(cursor->row));
    struct bytes fields = field_pack_fields(bytes_of(copy, cursor->row->value_length));
    row_cursor_make_large(cursor);
    for (struct field field; field_pack_next(&fields, &field);)
        amend_large(cursor,
                    &(struct change){.type = CHANGE_PUT_PART, .part = field.name, .value = field.value},
                    true);
}

static bool amend(struct row_cursor *cursor, const struct change *change, bool must)
{
    if (cursor->row->is_large)
        return amend_large(cursor, change, must);
    uint8_t pack[FIELD_PACK_BYTES_MAX];
    struct bytes old_pack = row_value(cursor->row);
    size_t size = change->type == CHANGE_PUT_PART
                      ? field_pack_with(old_pack, (struct field){change->part, change->value}, pack)
                      : field_pack_without(old_pack, change->part, pack);
    if (size > 0)
        return row_cursor_set_value(cursor, bytes_of(pack, size), must);
    /* As rows of their own, the fields take up to about this much more. */
    if (!must && !partition_make_room(cursor->partition, FIELD_PACK_BYTES_MAX + change->value.length))
        return false;
    unpack(cursor);
    return amend_large(cursor, change, true);
}

static void *create_body(struct partition *partition)
{
    struct large_hash *large = arena_allocate_always(&partition->arena, sizeof *large);
    hash_index_init(&large->fields, &partition->arena, &partition->store->hasher);
    large->bytes = 0;
    return large;
}

static struct body_size measure(const void *body)
{
    const struct large_hash *large = body;
    return (struct body_size){counter_get(&large->fields.count), large->bytes};
}

struct part_visit {
    part_visitor *visit;
    void *context;
};

static bool copy_field(void *context, struct row *field)
{
    const struct part_visit *visit = context;
    visit->visit(visit->context, &(struct change){.type = CHANGE_PUT_PART,
                                                  .kind = ROW_HASH,
                                                  .part = row_key(field),
                                                  .value = row_value(field)});
    return false;
}

static uint64_t copy_slice(void *body, uint64_t position, size_t bytes, part_visitor *visit, void *context)
{
    return walk(body, position, bytes, copy_field, &(struct part_visit){visit, context});
}

static void compact_field(void *arena, struct hash_place place, struct row *field)
{
    hash_index_replace(place, arena_compact(arena, field, row_size(field)));
}

/* A resize that the last change left unfinished holds two tables, so that comes first. */
static uint64_t compact_slice(void **body, uint64_t position)
{
    struct large_hash *large = *body;
    if (position == 0 && hash_index_tidy(&large->fields))
        return position;
    if (position == 0)
        *body = large = arena_compact(large->fields.arena, large, sizeof *large);
    return as_slice_position(
        hash_index_compact(&large->fields, position, compact_field, large->fields.arena));
}

static bool free_field(void *arena, struct row *field)
{
    arena_free(arena, field, row_size(field));
    return true;
}

static void free_body(struct large_hash *large)
{
    hash_index_destroy(&large->fields);
    arena_free(large->fields.arena, large, sizeof *large);
}

static uint64_t free_slice(void *body, uint64_t position)
{
    struct large_hash *large = body;
    position = hash_index_walk(&large->fields, position, HASH_INDEX_END, FREE_SLICE_BUCKETS, free_field,
                               large->fields.arena);
    if (position == HASH_INDEX_END)
        free_body(large);
    return as_slice_position(position);
}

struct hand_over {
    struct large_hash *from, *to;
    struct partition *taker;
};

static bool hand_field_over(void *context, struct row *field)
{
    const struct hand_over *move = context;
    struct hash_index *fields = &move->to->fields;
    hash_index_insert(fields, key_hash(fields->hasher, row_key(field)),
                      row_cursor_build_part(move->taker, row_key(field), row_value(field), NULL, true));
    return free_field(move->from->fields.arena, field);
}

/* The fields come in the order of their hashes, so the new index needs its full size from the start. */
static void *hand_over(void *body, struct partition *taker)
{
    struct hand_over move = {body, create_body(taker), taker};
    move.to->bytes = move.from->bytes;
    hash_index_reserve(&move.to->fields, counter_get(&move.from->fields.count));
    for (uint64_t position = 0; position < HASH_INDEX_END; progress_show())
        position = hash_index_walk(&move.from->fields, position, HASH_INDEX_END, FREE_SLICE_BUCKETS,
                                   hand_field_over, &move);
    free_body(move.from);
    return move.to;
}

const struct row_type HASH_TYPE = {.name = "hash",
                                   .is_shareable = true,
                                   .is_valid = is_valid,
                                   .amend = amend,
                                   .create_body = create_body,
                                   .measure = measure,
                                   .copy_slice = copy_slice,
                                   .compact_slice = compact_slice,
                                   .free_slice = free_slice,
                                   .hand_over = hand_over};
