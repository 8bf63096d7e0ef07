/* Native transactions of a few operations, sent all at once or one at a time. They lock in any order, so they
 * deadlock too. */
#pragma once

#include "client.h"

void transactions_begin(struct client *client, struct group *group);
