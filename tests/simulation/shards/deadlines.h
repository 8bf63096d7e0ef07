/* Keys get a deadline that is about to pass, and then a distant one. Where the second came in time, the key
 * must stay, though its first deadline passes on the way to another group, whose clock may be ahead. */
#pragma once

#include "errands.h"

void deadlines_begin(void);
bool deadlines_audit(struct errand *auditor, uint64_t *digest);
