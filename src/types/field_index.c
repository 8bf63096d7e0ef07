#include "types/field_index.h"

#include "store/row_cursor.h"
#include "types/types.h"

enum { FREE_SLICE_BUCKETS = 128 };

void field_index_init(struct field_index *index, struct partition *partition)
{
    hash_index_init(&index->rows, &partition->arena, &partition->store->hasher);
    index->bytes = 0;
}

bool field_index_find(void *body, struct bytes name, struct bytes *value)
{
    const struct hash_index *rows = &((struct field_index *)body)->rows;
    struct hash_place place;
    const struct row *row = hash_index_find(rows, key_hash(rows->hasher, name), name, &place);
    if (row)
        *value = row_value(row);
    return row;
}

bool field_index_amend(struct field_index *index, struct partition *partition, const struct change *change,
                       bool must, struct field_swap *swap)
{
    uint64_t hash = key_hash(index->rows.hasher, change->part);
    struct hash_place place;
    *swap = (struct field_swap){.removed = hash_index_find(&index->rows, hash, change->part, &place)};
    if (change->type == CHANGE_PUT_PART) {
        swap->added = row_cursor_build_part(partition, change->part, change->value, swap->removed, must);
        if (!swap->added)
            return false;
        index->bytes += change->part.length + change->value.length;
        if (swap->removed)
            hash_index_replace(place, swap->added);
        else
            hash_index_insert(&index->rows, hash, swap->added);
    } else if (swap->removed) {
        hash_index_remove(&index->rows, hash, place);
        /* No idle time comes to this index, so it must keep up with the deletions. */
        hash_index_tidy(&index->rows);
    }
    return true;
}

void field_index_release(struct field_index *index, struct row *removed)
{
    if (!removed)
        return;
    index->bytes -= (size_t)removed->key_length + removed->value_length;
    arena_free(index->rows.arena, removed, row_size(removed));
}

static uint64_t as_slice_position(uint64_t position)
{
    return position < HASH_INDEX_END ? position : ROW_SLICES_END;
}

static size_t total_bytes(const struct field_index *index)
{
    return index->bytes + counter_get(&index->rows.count) * sizeof(struct row);
}

struct field_visit {
    field_visitor *visit;
    void *context;
};

static bool visit_field(void *context, struct row *row)
{
    const struct field_visit *visit = context;
    visit->visit(visit->context, field_of_row(row));
    return false;
}

static uint64_t run_slice(struct field_index *index, uint64_t position, uint64_t until, size_t bytes,
                          struct field_visit visit)
{
    position =
        hash_index_walk_bytes(&index->rows, position, until, total_bytes(index), bytes, visit_field, &visit);
    return position < until ? position : ROW_SLICES_END;
}

uint64_t field_index_visit_slice(void *body, uint64_t position, uint64_t until, field_visitor *visit,
                                 void *context)
{
    return run_slice(body, position, until, FIELD_VISIT_SLICE_BYTES, (struct field_visit){visit, context});
}

struct body_size field_index_measure(const void *body)
{
    const struct field_index *index = body;
    return (struct body_size){counter_get(&index->rows.count), index->bytes};
}

uint64_t field_index_copy_slice(void *body, uint64_t position, size_t bytes, part_visitor *visit,
                                void *context)
{
    struct field_copy copy = {ROW_SORTED_SET, visit, context};
    return run_slice(body, position, HASH_INDEX_END, bytes, (struct field_visit){field_copy, &copy});
}

/* A resize that the last change left unfinished holds two tables, so that comes first. */
uint64_t field_index_compact_slice(struct field_index *index, uint64_t position, hash_mover *move,
                                   void *context)
{
    if (position == 0 && hash_index_tidy(&index->rows))
        return position;
    return as_slice_position(hash_index_compact(&index->rows, position, move, context));
}

static bool free_field(void *index, struct row *row)
{
    field_index_release(index, row);
    return true;
}

uint64_t field_index_free_slice(struct field_index *index, uint64_t position)
{
    position = hash_index_walk(&index->rows, position, HASH_INDEX_END, FREE_SLICE_BUCKETS, free_field, index);
    if (position == HASH_INDEX_END)
        hash_index_destroy(&index->rows);
    return as_slice_position(position);
}

/* The fields may come in the order of their hashes, so the new index needs its full size from the start. */
void field_index_begin_hand_over(const struct field_hand_over *move)
{
    move->to->bytes = move->from->bytes;
    hash_index_reserve(&move->to->rows, counter_get(&move->from->rows.count));
}

struct row *field_index_hand_row_over(void *context, struct row *row)
{
    const struct field_hand_over *move = context;
    struct hash_index *rows = &move->to->rows;
    struct row *copy = memcpy(arena_allocate_always(rows->arena, row_size(row)), row, row_size(row));
    hash_index_insert(rows, key_hash(rows->hasher, row_key(copy)), copy);
    field_index_release(move->from, row);
    return copy;
}
