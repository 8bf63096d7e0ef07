#include "store/row_cursor.h"

#include "base/require.h"
#include "store/field_pack.h"
#include "store/loan.h"

/* After FLUSHALL, a full node has room again before the background has freed it. */
enum { TIDY_SLICES_FOR_ROOM = 64 };

/* What a row is to hold. Its value is `head`, which may lie in the old row, and then `tail`. */
struct image {
    enum row_kind kind;
    int64_t deadline_ms;
    struct bytes key, head, tail;
};

static size_t size_of(const struct image *image)
{
    return row_size_for(image->key.length, image->head.length + image->tail.length, image->deadline_ms);
}

/* Everything but the key, which the row must hold already. */
static void fill(struct row *row, const struct image *image)
{
    uint8_t *next = row->bytes + image->key.length;
    if (image->head.length && image->head.data != next)
        memmove(next, image->head.data, image->head.length);
    next = bytes_copy(next + image->head.length, image->tail);
    if (image->deadline_ms)
        memcpy(next, &image->deadline_ms, sizeof image->deadline_ms);
    *row = (struct row){.value_length = (uint32_t)(image->head.length + image->tail.length),
                        .key_length = (uint32_t)image->key.length,
                        .kind = image->kind,
                        .has_deadline = image->deadline_ms != NO_DEADLINE};
}

static void *allocate(struct partition *partition, size_t size, const struct row *replaced, bool must)
{
    if (must || (replaced && arena_block_size(size) <= arena_block_size(row_size(replaced))))
        return arena_allocate_always(&partition->arena, size);
    void *memory = arena_allocate(&partition->arena, size);
    for (int i = 0; !memory && i < TIDY_SLICES_FOR_ROOM && partition_free_dropped(partition); i++)
        memory = arena_allocate(&partition->arena, size);
    return memory;
}

static struct row *build(struct partition *partition, const struct image *image, const struct row *replaced,
                         bool must)
{
    struct row *row = allocate(partition, size_of(image), replaced, must);
    if (row) {
        bytes_copy(row->bytes, image->key);
        fill(row, image);
    }
    return row;
}

static bool fits_in_place(const struct row *row, const struct image *image)
{
    size_t old_size = row_size(row), new_size = size_of(image);
    return (old_size == new_size || arena_can_resize(old_size, new_size)) && !loan_is_out(row, old_size);
}

static void note_deadline(struct row_cursor *cursor, bool had_deadline, const struct row *row)
{
    struct expiry *expiry = &cursor->partition->expiry;
    if (unlikely(had_deadline))
        expiry_forget(expiry);
    if (unlikely(row && row->has_deadline))
        expiry_note(expiry, cursor->hash, row_deadline(row));
}

/* Puts `row` in the old one's place, and leaves the old one to the caller. */
static void relink(struct row_cursor *cursor, struct row *row)
{
    struct row *old_row = cursor->row;
    if (cursor->fragment->on_change && (old_row || row))
        cursor->fragment->on_change(cursor->fragment, old_row, row);
    if (old_row && row)
        hash_index_replace(cursor->place, row);
    else if (row)
        cursor->place = hash_index_insert(&cursor->fragment->rows, cursor->hash, row);
    else if (old_row)
        hash_index_remove(&cursor->fragment->rows, cursor->hash, cursor->place);
    note_deadline(cursor, old_row && old_row->has_deadline, row);
    cursor->row = row;
}

static void touch_watches(struct row_cursor *cursor, struct bytes key)
{
    if (unlikely(cursor->partition->watches.keys) && cursor->fragment == &cursor->partition->kv)
        watches_touch(&cursor->partition->watches, key);
}

OFF_PATH void row_cursor_install(struct row_cursor *cursor, struct row *row)
{
    struct row *old_row = cursor->row;
    if (!old_row && !row)
        return;
    touch_watches(cursor, row_key(row ? row : old_row));
    relink(cursor, row);
    if (old_row)
        partition_discard_row(cursor->partition, old_row);
}

void row_cursor_move(struct row_cursor *cursor)
{
    struct row *old_row = cursor->row;
    struct row *row = arena_copy(&cursor->partition->arena, old_row, row_size(old_row));
    if (!row)
        return;
    relink(cursor, row);
    arena_retire(&cursor->partition->arena, old_row, row_size(old_row));
}

/* A large map moves on to the new row. */
static bool rewrite(struct row_cursor *cursor, const struct image *image, bool must)
{
    struct partition *partition = cursor->partition;
    struct row *old_row = cursor->row;
    if (old_row && !partition->arena.readers && !cursor->fragment->on_change &&
        fits_in_place(old_row, image)) {
        bool had_deadline = old_row->has_deadline;
        fill(old_row, image);
        note_deadline(cursor, had_deadline, old_row);
    } else {
        struct row *row = build(partition, image, old_row, must);
        if (!row)
            return false;
        relink(cursor, row);
        if (old_row)
            arena_retire(&partition->arena, old_row, row_size(old_row));
    }
    touch_watches(cursor, row_key(cursor->row));
    return true;
}

OFF_PATH static struct row *build_large_map(struct row_cursor *cursor, struct image image, bool must)
{
    struct partition *partition = cursor->partition;
    struct large_map *map = arena_allocate_always(&partition->arena, sizeof *map);
    image.head = bytes_of(&map, sizeof(struct large_map *));
    struct row *row = build(partition, &image, cursor->row, must);
    if (!row) {
        arena_free(&partition->arena, map, sizeof *map);
        return NULL;
    }
    hash_index_init(&map->fields, &partition->arena, partition->kv.rows.hasher);
    map->bytes = 0;
    return row;
}

static struct image image_of(const struct change *put)
{
    return (struct image){
        .kind = put->kind, .deadline_ms = put->deadline_ms, .key = put->key, .head = put->value};
}

struct row *row_cursor_build(struct row_cursor *cursor, const struct change *put, bool must)
{
    struct image image = image_of(put);
    if (put->kind == ROW_LARGE_MAP)
        return build_large_map(cursor, image, must);
    /* Until it is installed, it stands beside the old row, so it gets no allowance for replacing that. */
    return build(cursor->partition, &image, NULL, must);
}

static bool put(struct row_cursor *cursor, const struct change *change, bool must)
{
    struct image image = image_of(change);
    if (likely(change->kind != ROW_LARGE_MAP && (!cursor->row || cursor->row->kind != ROW_LARGE_MAP)))
        return rewrite(cursor, &image, must);
    struct row *row = change->kind == ROW_LARGE_MAP ? build_large_map(cursor, image, must)
                                                    : build(cursor->partition, &image, NULL, true);
    if (row)
        row_cursor_install(cursor, row);
    return row;
}

/* No query thread looks into a large map, so its fields are freed at once. */
static bool change_field(struct row_cursor *cursor, const struct change *change, bool must)
{
    struct large_map *map = row_large_map(cursor->row);
    uint64_t hash = key_hash(map->fields.hasher, change->field);
    struct hash_place place;
    struct row *old_field = hash_index_find(&map->fields, hash, change->field, &place);
    if (change->type == CHANGE_SET_FIELD) {
        struct image image = {.kind = ROW_STRING, .key = change->field, .head = change->value};
        struct row *field = build(cursor->partition, &image, old_field, must);
        if (!field)
            return false;
        map->bytes += change->field.length + change->value.length;
        if (old_field)
            hash_index_replace(place, field);
        else
            hash_index_insert(&map->fields, hash, field);
    } else if (old_field) {
        hash_index_remove(&map->fields, hash, place);
    }
    if (old_field) {
        map->bytes -= (size_t)old_field->key_length + old_field->value_length;
        arena_free(&cursor->partition->arena, old_field, row_size(old_field));
    }
    touch_watches(cursor, change->key);
    return true;
}

static void unpack(struct row_cursor *cursor, struct bytes key)
{
    uint8_t copy[FIELD_PACK_BYTES_MAX];
    bytes_copy(copy, row_value(cursor->row));
    struct bytes pack = bytes_of(copy, cursor->row->value_length);
    struct image image = {.kind = ROW_LARGE_MAP, .deadline_ms = row_deadline(cursor->row), .key = key};
    row_cursor_install(cursor, build_large_map(cursor, image, true));

    struct field field;
    for (struct bytes fields = field_pack_fields(pack); field_pack_next(&fields, &field);) {
        struct change change = {
            .type = CHANGE_SET_FIELD, .key = key, .field = field.name, .value = field.value};
        change_field(cursor, &change, true);
    }
}

static bool change_packed_field(struct row_cursor *cursor, struct image image, const struct change *change,
                                bool must)
{
    uint8_t pack[FIELD_PACK_BYTES_MAX];
    size_t size = change->type == CHANGE_SET_FIELD
                      ? field_pack_with(image.head, (struct field){change->field, change->value}, pack)
                      : field_pack_without(image.head, change->field, pack);
    if (size > 0) {
        image.head = bytes_of(pack, size);
        return rewrite(cursor, &image, must);
    }
    /* As rows of their own, the fields take up to about this much more. */
    if (!must && !arena_has_room(&cursor->partition->arena, FIELD_PACK_BYTES_MAX + change->value.length))
        return false;
    unpack(cursor, change->key);
    return change_field(cursor, change, true);
}

OFF_PATH static bool amend(struct row_cursor *cursor, const struct change *change, bool must)
{
    const struct row *row = cursor->row;
    struct image image = {
        .kind = row->kind, .deadline_ms = row_deadline(row), .key = row_key(row), .head = row_value(row)};
    if (change->type == CHANGE_DEADLINE) {
        image.deadline_ms = change->deadline_ms;
        /* A deadline is a way to make room, so a full node takes it. */
        return rewrite(cursor, &image, true);
    }
    if (change->type != CHANGE_WRITE_AT && row->kind == ROW_PACKED_MAP)
        return change_packed_field(cursor, image, change, must);
    if (change->type != CHANGE_WRITE_AT)
        return row->kind != ROW_LARGE_MAP || change_field(cursor, change, must);
    if (row->kind != ROW_STRING || change->offset > row->value_length)
        return true;
    image.head.length = change->offset;
    image.tail = change->value;
    return rewrite(cursor, &image, must);
}

bool row_cursor_apply(struct row_cursor *cursor, const struct change *change, bool must)
{
    if (change->type == CHANGE_PUT)
        return put(cursor, change, must);
    if (change->type == CHANGE_DELETE)
        row_cursor_install(cursor, NULL);
    return !cursor->row || amend(cursor, change, must);
}
