/* An ldm's part in a change to the dictionary: it redefines or drops the table in each of its partitions,
 * builds a new index in background slices, and tells main as partitions finish. All progress is kept in the
 * partitions, so a reshape loses none. On that ldm's thread. */
#pragma once

#include "blocks/ldm/ldm.h"
#include "signals/schema_change.h"

void schema_change_begin(struct ldm *ldm, const struct schema_change *change);
bool schema_change_is_building(const struct ldm *ldm);
/* False if there was nothing to do. */
bool schema_change_run_slice(struct ldm *ldm);
/* On a backup node, after a new dictionary. An index is built in the background while the primary builds it.
 * Once the dictionary says that it is built, this finishes it at once. */
void schema_change_follow(struct ldm *ldm);
