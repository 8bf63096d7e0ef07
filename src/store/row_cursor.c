#include "store/row_cursor.h"

#include "store/large_block.h"

/* What a row is to hold. Its value is `head`, which may lie in the old row, and then `tail`. */
struct image {
    uint8_t kind;
    bool is_large, is_owner_only;
    int64_t deadline_ms;
    struct bytes key, head, tail;
};

static struct image image_of_put(const struct change *put)
{
    return (struct image){
        .kind = put->kind, .deadline_ms = put->deadline_ms, .key = put->key, .head = put->value};
}

static struct image image_of_row(const struct row *row)
{
    return (struct image){.kind = row->kind,
                          .is_large = row->is_large,
                          .is_owner_only = row->is_owner_only,
                          .deadline_ms = row_deadline(row),
                          .key = row_key(row),
                          .head = row_value(row)};
}

static size_t size_of(const struct image *image)
{
    return row_size_for(image->key.length, image->head.length + image->tail.length, image->deadline_ms);
}

static void fill_value(struct row *row, const struct image *image)
{
    uint8_t *next = row->bytes + image->key.length;
    if (image->head.length && image->head.data != next)
        memmove(next, image->head.data, image->head.length);
    next = bytes_copy(next + image->head.length, image->tail);
    if (image->deadline_ms)
        memcpy(next, &image->deadline_ms, sizeof image->deadline_ms);
}

/* Everything but the key, which the row must hold already. */
static void fill(struct row *row, const struct image *image)
{
    fill_value(row, image);
    *row = (struct row){.value_length = (uint32_t)(image->head.length + image->tail.length),
                        .key_length = (uint32_t)image->key.length,
                        .kind = image->kind,
                        .has_deadline = image->deadline_ms != NO_DEADLINE,
                        .is_large = image->is_large,
                        .is_owner_only = image->is_owner_only};
}

/* Garbage goes before a write is refused, and before one passes DataMemory. */
OFF_PATH static void *allocate_on_full_node(struct partition *partition, size_t size, bool must)
{
    void *memory = NULL;
    while (!memory && partition_free_owners_garbage(partition))
        memory = arena_allocate(&partition->arena, size);
    if (memory || must)
        return memory ? memory : arena_allocate_always(&partition->arena, size);
    return eviction_covers(partition->store, size) ? arena_overdraw(&partition->arena, size) : NULL;
}

static void *allocate(struct partition *partition, size_t size, const struct row *replaced, bool must)
{
    if (replaced && arena_block_size(size) <= arena_block_size(row_size(replaced)))
        return arena_allocate_always(&partition->arena, size);
    void *memory = arena_allocate(&partition->arena, size);
    return likely(memory) ? memory : allocate_on_full_node(partition, size, must);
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

struct row *row_cursor_build_part(struct partition *partition, struct bytes name, struct bytes value,
                                  const struct row *replaced, bool must)
{
    return build(partition, &(struct image){.key = name, .head = value}, replaced, must);
}

static struct row *build_with_body(struct partition *partition, struct image image, void *body,
                                   const struct row *replaced, bool must)
{
    image.is_large = image.is_owner_only = true;
    image.head = bytes_of(&body, sizeof body);
    return build(partition, &image, replaced, must);
}

OFF_PATH static struct row *build_large(struct row_cursor *cursor, struct image image, bool must)
{
    struct row *row = build_with_body(cursor->partition, image, NULL, cursor->row, must);
    if (row)
        row_set_body(row, cursor->partition->store->types[image.kind]->create_body(cursor->partition));
    return row;
}

NOT_INLINED static void note_deadlines(struct row_cursor *cursor, int64_t old_deadline_ms,
                                       const struct row *row)
{
    if (old_deadline_ms)
        expiry_forget(cursor->fragment->expiry, cursor->hash, old_deadline_ms);
    if (!row)
        return;
    if (row->has_deadline)
        expiry_note(cursor->fragment->expiry, cursor->hash, row_deadline(row));
    hash_place_set_mark(cursor->place, (hash_place_mark(cursor->place) & ~USAGE_HAS_DEADLINE) |
                                           (row->has_deadline ? USAGE_HAS_DEADLINE : 0));
}

static void note_deadline(struct row_cursor *cursor, int64_t old_deadline_ms, const struct row *row)
{
    if (unlikely(old_deadline_ms || (row && row->has_deadline)))
        note_deadlines(cursor, old_deadline_ms, row);
}

/* Puts `row` in the old one's place, and leaves the old one to the caller. */
static void relink(struct row_cursor *cursor, struct row *row)
{
    struct row *old_row = cursor->row;
    if (cursor->fragment->typed && (old_row || row))
        partition_note_change_of_table(cursor->partition, cursor->fragment, old_row, row);
    if (old_row && row)
        hash_index_replace(cursor->place, row);
    else if (row)
        cursor->place = hash_index_insert(&cursor->fragment->rows, cursor->hash, row);
    else if (old_row)
        hash_index_remove(&cursor->fragment->rows, cursor->hash, cursor->place);
    if (!old_row != !row && unlikely(cursor->partition->ledger) && cursor->fragment == &cursor->partition->kv)
        slot_ledger_count(cursor->partition, row_key(row ? row : old_row), row);
    note_deadline(cursor, old_row ? row_deadline(old_row) : NO_DEADLINE, row);
    cursor->row = row;
}

/* The old row goes with its body. */
OFF_PATH static void replace(struct row_cursor *cursor, struct row *row)
{
    struct row *old_row = cursor->row;
    relink(cursor, row);
    if (old_row)
        partition_discard_row(cursor->partition, old_row);
}

/* Its body, if it has one, has moved on to the new row. */
static void supersede(struct row_cursor *cursor, struct row *row)
{
    struct row *old_row = cursor->row;
    relink(cursor, row);
    if (old_row)
        arena_retire(&cursor->partition->arena, old_row, row_size(old_row));
}

static bool fits_in_place(const struct row_cursor *cursor, const struct image *image)
{
    size_t old_size = row_size(cursor->row), new_size = size_of(image);
    return !cursor->fragment->on_change && (old_size == new_size || arena_can_resize(old_size, new_size)) &&
           !large_block_is_held(cursor->row, old_size);
}

static bool rewrite(struct row_cursor *cursor, const struct image *image, bool must)
{
    if (cursor->row && !cursor->partition->arena.readers && fits_in_place(cursor, image)) {
        int64_t old_deadline_ms = row_deadline(cursor->row);
        fill(cursor->row, image);
        note_deadline(cursor, old_deadline_ms, cursor->row);
        return true;
    }
    struct row *row = build(cursor->partition, image, cursor->row, must);
    if (row)
        supersede(cursor, row);
    return row;
}

bool row_cursor_set_value(struct row_cursor *cursor, struct bytes value, bool must)
{
    struct image image = image_of_row(cursor->row);
    image.head = value;
    return rewrite(cursor, &image, must);
}

/* If query threads could read a long value, each tail would mean a copy of it. So it becomes owner-only. */
bool row_cursor_extend(struct row_cursor *cursor, size_t length, struct bytes tail, bool must)
{
    struct image image = image_of_row(cursor->row);
    image.head.length = length;
    image.tail = tail;
    if (image.is_owner_only && fits_in_place(cursor, &image)) {
        fill_value(cursor->row, &image);
        cursor->row->value_length = (uint32_t)(length + tail.length);
        return true;
    }
    image.is_owner_only = large_block_is_for(size_of(&image));
    return rewrite(cursor, &image, must);
}

bool row_cursor_overwrite(struct row_cursor *cursor, size_t offset, struct bytes part, bool must)
{
    struct row *old_row = cursor->row, *row = old_row;
    struct image image = image_of_row(old_row);
    size_t old_length = image.head.length;
    image.head.length = MAX(old_length, offset + part.length);
    if (!(image.is_owner_only || !cursor->partition->arena.readers) || !fits_in_place(cursor, &image)) {
        if (!(row = allocate(cursor->partition, size_of(&image), old_row, must)))
            return false;
        memcpy(row, old_row, row_size_for(image.key.length, old_length, false));
        row->is_owner_only = large_block_is_for(size_of(&image));
    }
    uint8_t *value = row->bytes + row->key_length;
    memset(value + old_length, 0, offset - MIN(offset, old_length));
    bytes_copy(value + offset, part);
    image.head.data = value;
    fill_value(row, &image);
    row->value_length = (uint32_t)image.head.length;
    if (row != old_row)
        supersede(cursor, row);
    return true;
}

void row_cursor_make_large(struct row_cursor *cursor)
{
    replace(cursor, build_large(cursor, image_of_row(cursor->row), true));
}

void row_cursor_relocate(struct row_cursor *cursor)
{
    struct row *row = arena_copy(&cursor->partition->arena, cursor->row, row_size(cursor->row));
    if (row)
        supersede(cursor, row);
}

/* Until it is installed, it stands beside the old row, so it gets no allowance for replacing that. */
struct row *row_cursor_build(struct row_cursor *cursor, const struct change *put, bool must)
{
    struct image image = image_of_put(put);
    return put->is_large ? build_large(cursor, image, must) : build(cursor->partition, &image, NULL, must);
}

static bool put(struct row_cursor *cursor, const struct change *change, bool must)
{
    struct image image = image_of_put(change);
    if (likely(!change->is_large && !(cursor->row && cursor->row->is_large)))
        return rewrite(cursor, &image, must);
    struct row *row = row_cursor_build(cursor, change, must || !change->is_large);
    if (row)
        replace(cursor, row);
    return row;
}

OFF_PATH static bool amend(struct row_cursor *cursor, const struct change *change, bool must)
{
    if (change_is_of_a_part(change))
        return cursor->row->kind != change->kind ||
               cursor->partition->store->types[change->kind]->amend(cursor, change, must);
    struct image image = image_of_row(cursor->row);
    image.deadline_ms = change->deadline_ms;
    /* A deadline is a way to make room, so a full node takes it. */
    return rewrite(cursor, &image, true);
}

static bool apply(struct row_cursor *cursor, const struct change *change, bool must)
{
    if (likely(change->type == CHANGE_PUT))
        return put(cursor, change, must);
    if (change->type == CHANGE_DELETE)
        replace(cursor, NULL);
    return !cursor->row || amend(cursor, change, must);
}

static void tell_observers(struct row_cursor *cursor, struct bytes key, struct key_state before,
                           const struct row *after)
{
    if (partition_has_observers(cursor->partition) && (before.is_present || after))
        partition_tell_observers(
            cursor->partition, &(struct key_name){cursor->fragment->table, cursor->hash, key}, before, after);
}

OFF_PATH static bool apply_and_tell(struct row_cursor *cursor, const struct change *change, bool must)
{
    struct key_state before = key_state_of(cursor->row);
    bool is_applied = apply(cursor, change, must);
    if (is_applied && !change->is_unwatched)
        tell_observers(cursor, change->key, before, cursor->row);
    return is_applied;
}

bool row_cursor_apply(struct row_cursor *cursor, const struct change *change, bool must)
{
    return unlikely(partition_has_observers(cursor->partition)) ? apply_and_tell(cursor, change, must)
                                                                : apply(cursor, change, must);
}

void row_cursor_install(struct row_cursor *cursor, struct row *row)
{
    if (row || cursor->row)
        tell_observers(cursor, row_key(row ? row : cursor->row), key_state_of(cursor->row), row);
    replace(cursor, row);
}

void row_cursor_rename(struct row_cursor *source, struct row_cursor *target, struct bytes target_key)
{
    const struct row *old_row = source->row;
    struct image image = image_of_row(old_row);
    image.key = target_key;
    void *body = old_row->is_large ? row_body(old_row) : NULL;
    if (body && source->partition != target->partition)
        body = source->partition->store->types[old_row->kind]->hand_over(body, target->partition);
    struct row *row = body ? build_with_body(target->partition, image, body, NULL, true)
                           : build(target->partition, &image, NULL, true);

    tell_observers(source, row_key(old_row), key_state_of(old_row), NULL);
    supersede(source, NULL);
    row_cursor_seek(target, target->partition, target->fragment, target->hash, target_key);
    row_cursor_install(target, row);
    /* One EXEC can pass a row through every partition, and leave a copy in each. */
    struct retired *retired = &source->partition->arena.retired;
    if (!body && large_block_is_for(row_size(row)))
        retired_wait_until_at_most(retired, retired->bytes_max);
}
