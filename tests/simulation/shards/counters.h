/* Each range has a counter. Pipelines of INCR and GET go over several ranges, and native transactions hold
 * its lock for a while, which keeps slots from freezing. A reply must show at least what any showed before,
 * and no more than the tries that were not refused. */
#pragma once

#include "errands.h"

void counters_begin(void);
bool counters_audit(struct errand *auditor, uint64_t *digest);
