/* An ldm's part in recovery. Files know nothing of partitions, so every ldm sees every record, and applies
 * those whose keys it owns. DataMemory is not enforced: what once fitted must load.
 * Only that ldm's thread. */
#pragma once

#include "disk/catalog.h"
#include "signals/pipeline.h"

/* The tables of the dictionary must exist by now. */
void loader_begin(const struct pipeline *pipeline, const struct block *ldm, const struct catalog *catalog,
                  const struct catalog *checkpoint_catalog);
/* Takes sound records. False if a row isn't one that its table could hold. */
bool loader_load(const struct pipeline *pipeline, const struct block *ldm, const struct catalog *catalog,
                 struct bytes records);
