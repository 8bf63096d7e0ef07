/* A layout written back as a ThreadConfig string. For layout_plan(). */
#pragma once

#include "config/layout.h"

/* Attributes that `plain`, a thread with none given, has anyway are left out. The caller frees the result. */
char *layout_string_format(const struct layout *layout, const struct thread_plan *plain);
