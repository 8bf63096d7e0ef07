/* Files that get mistaken for baton's: what each is, and the way to bring its data in. Any thread. */
#pragma once

#include "base/bytes.h"

/* By a file's first bytes. NULL if they are of no kind that is known here. */
const char *foreign_explain_content(struct bytes start);
/* Whether Redis or Valkey keeps its data under that name. */
bool foreign_is_redis_name(const char *name);
