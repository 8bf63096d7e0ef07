/* Clients wait in BLPOP with no timeout, and another pushes for them. No element is taken twice, and none is
 * lost, but to a pop whose reply was. A client that waited on where its slot has gone would never be served.
 */
#pragma once

#include "errands.h"

void queues_begin(void);
bool queues_audit(struct errand *auditor, uint64_t *digest);
