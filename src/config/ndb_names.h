/* The settings of NDB's and RonDB's data nodes that baton lacks. Knowing them keeps a real name from being
 * taken for a misspelling. Any thread. */
#pragma once

#include <stdbool.h>

/* In any letter case. */
bool ndb_names_has(const char *name);

/* For one that would decide where data goes, how safe it is, or how much memory is used: what holds in baton.
 * NULL for any other. */
const char *ndb_names_warning(const char *name);
