/* Scans, KEYS and DBSIZE promise less than one moment for all that they read. This takes out of a history
 * what they don't promise, so that the search can treat every entry alike. */
#pragma once

#include "history.h"

/* For a history in which every entry has ended. */
void surveys_loosen(struct entries *entries);
