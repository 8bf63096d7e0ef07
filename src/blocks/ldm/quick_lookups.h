/* A committed read by a unique index, as one signal with no job: it visits the entry's ldm, and then the
 * row's.
 *
 * The signal has no room for the row's key, so it carries only the hash, and the row is told by its values.
 * If the first row with that hash's tag has others, tc starts over with a job (signals/index_job.h). That
 * covers a row which has changed meanwhile too. On the ldm's thread. */
#pragma once

#include "blocks/ldm/ldm.h"

/* Returns how many it has served. */
size_t quick_lookups_serve(struct ldm *ldm, const struct request *lookups, size_t count);
