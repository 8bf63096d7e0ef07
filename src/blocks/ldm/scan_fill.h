/* An ldm's part in a table scan: it fills a source with one slice of rows, and posts it back. On its thread.
 */
#pragma once

#include "blocks/ldm/ldm.h"
#include "signals/scan_source.h"

void scan_fill(struct ldm *ldm, struct scan_source *source);
