/* Why a verdict came out as it did, in a few sentences. The main thread only. */
#pragma once

#include "compare/verdict.h"

/* The caller frees it. */
char *reason_explain(const struct verdict *verdict, const struct comparison *comparison);
