/* Copies keys from FROM to TO. One that can't be copied as it is becomes one of `left_out`, and the rest go
 * on. */
#pragma once

#include "copy/migration.h"

void transfer_all(struct migration *migration);
/* The keys that the subscription has gathered. */
void transfer_changes(struct migration *migration);

/* Halts if TO has evicted keys since the start, for they may be the copy's. */
void transfer_check_evictions(struct migration *migration);
