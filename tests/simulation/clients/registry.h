/* A table with unique indexes, rows that expire, and columns that come and go. It is outside the model, and
 * is held to these rules instead:
 *
 *   - No two rows share a value of a unique index, and its entries are exactly those of the rows.
 *   - Transactions pass one badge among a few rows, and a lookup never misses it.
 *   - A transaction's lookups and scans see its writes, but for one that has failed.
 *   - A read never passes its socket's write, and never shows a column in another's place. */
#pragma once

#include "client.h"

/* Creates the table if it is not there. */
void registry_prepare(void);
void registry_act(struct client *client);
/* While nobody else works. */
void registry_audit(void);
