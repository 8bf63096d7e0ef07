/* Databases as Redis's commands name them. */
#pragma once

#include "store/store.h"

/* Returns Redis's error, or NULL. */
const char *databases_parse(struct bytes text, unsigned *database);
/* The same for SELECT. */
const char *databases_parse_choice(const struct store *store, struct bytes text, unsigned *database);
