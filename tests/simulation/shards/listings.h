/* KEYS, SCAN and DBSIZE, on any node. They show no key of a range that the node did not have meanwhile, and
 * miss no album of a range that it had all the time. */
#pragma once

#include "errands.h"

void listings_begin(void);
/* For all of the node's ranges. */
bool listings_audit(struct errand *auditor, uint64_t *digest);
