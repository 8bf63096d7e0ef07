/* Redis's hash. A small one is a field pack in its row's value. A large one has an index of its own, in which
 * each field is a row with the field's name as its key. Its parts are its fields, by name. A pack that can't
 * hold a change becomes large, and a hash stays, as a large one, when its last field is deleted.
 *
 * A NULL row has no fields. Any thread may read a small hash; only the partition's owner a large one. */
#pragma once

#include "store/row_type.h"
#include "types/field_pack.h"

extern const struct row_type HASH_TYPE;

size_t hash_count(const struct row *row);
bool hash_find(const struct row *row, struct bytes name, struct bytes *value);

/* Visits a slice of the fields, in the way of row_type.h. The visitor must not change the hash. */
typedef void field_visitor(void *context, struct field field);
uint64_t hash_visit_slice(const struct row *row, uint64_t position, field_visitor *visit, void *context);
