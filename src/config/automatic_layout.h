/* The layout that follows from the machine. For layout_plan(). */
#pragma once

#include "config/layout.h"

/* A ThreadConfig string, which the caller frees. It binds io too only for a start, since a reshape can't. */
char *automatic_layout(const struct settings *settings, const struct machine *machine, bool is_for_start);
