/* What a reader should know before trusting a verdict, and what to do about it. The main thread only. */
#pragma once

#include "compare/verdict.h"

/* Fills in the verdict's `caveats`, the weightiest first. */
void caveats_note(struct verdict *verdict, const struct comparison *comparison);
