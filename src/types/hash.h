/* Redis's hash, and its set, which is a hash without values. A sorted set is one too, with an order besides,
 * so the functions here take a row of any of the three kinds. A small one is a pack in its row's value, in
 * the form of its kind. A large hash or set is in field pages. A pack that can't hold a change becomes large,
 * and a row stays, as a large one, when its last field is deleted.
 *
 * Its parts are its fields, by name. A record says all that there is to say of one field, whatever the row's
 * form and its other fields. So after a replay, a field that the log names is as its last record left it, and
 * any other one was the same at every moment at which it can have been copied.
 *
 * A NULL row has no fields. Any thread may read a small one; only the partition's owner a large one. */
#pragma once

#include "base/random.h"
#include "types/field_pack.h"
#include "types/types.h"

extern const struct row_type HASH_TYPE, SET_TYPE;
extern const struct pack_form *const PACK_FORMS[ROW_KIND_COUNT];

size_t hash_count(const struct row *row);
bool hash_find(const struct row *row, struct bytes name, struct bytes *value);

/* No visitor may change the row. */

/* Visits a slice of the fields, in the way of row_type.h. A large row's positions are those of hash_index.h,
 * and it ends at `until`. A small row is one slice. */
uint64_t hash_visit_slice(const struct row *row, uint64_t position, uint64_t until, field_visitor *visit,
                          void *context);
/* Any field is as likely as any other. There must be one. */
void hash_visit_random(const struct row *row, struct random *random, field_visitor *visit, void *context);
/* The same for that many different ones. There must be so many. */
void hash_visit_sample(const struct row *row, size_t count, struct random *random, field_visitor *visit,
                       void *context);

/* For a type's amend(): a PUT_PART or a DELETE_PART to a small row. */
bool hash_amend_pack(struct row_cursor *cursor, const struct change *change, bool must);
