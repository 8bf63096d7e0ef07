/* Changes to a list, as the records of types/list.h, which explains chunks and their numbers. A *run* is
 * elements packed one after the other (types/element_run.h). The key must hold a list or nothing, and goes
 * with its last element.
 *
 * The functions that return an enum baton_status, or REDO_PENDING, claim the redo that they need beyond the
 * new elements, and change nothing if they fail. */
#pragma once

#include "commands/access.h"
#include "types/list.h"

/* The run must not lie in the list. */
int list_edit_push(struct access *access, enum list_end end, struct bytes run);

/* Dropping elements can't fail once they are claimed for, at either end or both, even with a push in between.
 */
int list_edit_claim_drop(struct access *access, size_t count);
/* It must have that many. */
void list_edit_drop(struct access *access, enum list_end end, size_t count);
/* Drops all but the elements from the first index up to the second. */
void list_edit_keep(struct access *access, size_t from, size_t until);

/* Puts the element in the place of the one at that index, or before or after it. */
enum list_placing { LIST_INSTEAD, LIST_BEFORE, LIST_AFTER };
int list_edit_place(struct access *access, size_t index, enum list_placing placing, struct bytes element);

/* Removes those that are equal to the element, from that end on, and at most `*count`, which it sets. */
int list_edit_remove(struct access *access, struct bytes element, enum list_end from, size_t *count);
