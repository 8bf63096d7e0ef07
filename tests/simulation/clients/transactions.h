/* Native transactions of a few operations on any tables, sent all at once or one at a time. They lock in any
 * order, so they deadlock too. */
#pragma once

#include "client.h"

/* Does nothing if the scenario leaves no key for a transaction. */
void transactions_begin(struct client *client);
