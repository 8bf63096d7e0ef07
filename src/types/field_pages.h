/* The body of a large hash or set. Its fields are packed into *pages* by the positions of their names' hashes
 * (key_hash.h), so a short field takes no allocation of its own:
 *
 *   position   0 ............ 900 ........ 2100 ............ 2^32
 *   page       [ c a f ]      [ e b ]      [ h d g ]
 *
 * A rank tree holds the pages, each under its first position and with the weight of its count. So a position
 * is a cursor that outlasts any change, and a rank picks a field. A full page splits and a sparse one joins a
 * neighbour, so there is never a table to resize.
 *
 * No query thread looks into it. Only the partition's owner. */
#pragma once

#include "store/row_type.h"
#include "types/field.h"

/* For each field, with its share of the tree and of rounding. */
enum { FIELD_PAGES_OVERHEAD_BYTES = 12 };

extern const struct large_form FIELD_PAGES;

/* The functions of row_type.h. */
void *field_pages_create(struct partition *partition, uint8_t kind);
/* For a PUT_PART or a DELETE_PART, whose bytes must not lie in the body. */
bool field_pages_amend(void *body, struct partition *partition, const struct change *change, bool must);
struct body_size field_pages_measure(const void *body);
uint64_t field_pages_copy_slice(void *body, uint64_t position, size_t bytes, part_visitor *visit,
                                void *context);
uint64_t field_pages_compact_slice(void **body, uint64_t position);
uint64_t field_pages_free_slice(void *body, uint64_t position);
void *field_pages_hand_over(void *body, struct partition *taker);
