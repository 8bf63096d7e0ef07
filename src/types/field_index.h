/* The members of a large sorted set by name: an index in which each is a row, with the name as its key, so
 * that the tree can point to it too. No query thread looks into it. Only the partition's owner. */
#pragma once

#include "store/hash_index.h"
#include "store/row_type.h"
#include "types/field.h"

struct field_index {
    struct hash_index rows;
    size_t bytes; /* of all names and values */
};

void field_index_init(struct field_index *index, struct partition *partition);

/* Either may be NULL. */
struct field_swap {
    struct row *removed, *added;
};

/* Applies a PUT_PART or a DELETE_PART, as a type's amend() does. The caller releases what was removed. */
bool field_index_amend(struct field_index *index, struct partition *partition, const struct change *change,
                       bool must, struct field_swap *swap);
void field_index_release(struct field_index *index, struct row *removed);

/* These serve struct large_form and struct row_type. Those that take an index leave the body's own block to
 * the caller. */
bool field_index_find(void *body, struct bytes name, struct bytes *value);
uint64_t field_index_visit_slice(void *body, uint64_t position, uint64_t until, field_visitor *visit,
                                 void *context);
struct body_size field_index_measure(const void *body);
uint64_t field_index_copy_slice(void *body, uint64_t position, size_t bytes, part_visitor *visit,
                                void *context);
uint64_t field_index_compact_slice(struct field_index *index, uint64_t position, hash_mover *move,
                                   void *context);
uint64_t field_index_free_slice(struct field_index *index, uint64_t position);

/* A hand-over sizes the new index, and gives it each row, which is then freed. */
struct field_hand_over {
    struct field_index *from, *to;
};
void field_index_begin_hand_over(const struct field_hand_over *move);
struct row *field_index_hand_row_over(void *context, struct row *row);
