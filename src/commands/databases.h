/* Databases as Redis's commands name them. */
#pragma once

#include "base/bytes.h"

/* Returns Redis's error, or NULL. */
const char *databases_parse(struct bytes text, unsigned *database);
