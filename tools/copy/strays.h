/* Finds the keys that TO has and FROM lacks. */
#pragma once

#include "copy/migration.h"

/* While `found` runs, TO has the key's database selected. It is given FROM's number for that. */
void strays_visit(struct migration *migration,
                  void (*found)(struct migration *migration, int64_t database, struct bytes name));
