/* An index can't refuse a row, and a commit can't stop halfway. So a transaction sets DataMemory aside for
 * each row's entries in the indexes when it writes the row, and keeps that with the key's lock. Only the
 * partition's owner. */
#pragma once

#include "store/locks.h"
#include "store/row_cursor.h"

/* For `row`, which is to replace the cursor's. False, with nothing changed, if DataMemory is full. */
bool index_reserve_take(struct lock *lock, const struct row_cursor *cursor, const struct row *row);
/* Whether the table has got an index since, so that it must be taken again. */
bool index_reserve_is_outdated(const struct lock *lock, const struct fragment *fragment);
/* Just before the row is installed or discarded. */
void index_reserve_give_back(struct lock *lock, struct store *store);
