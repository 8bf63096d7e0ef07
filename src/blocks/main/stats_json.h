/* A snapshot as the JSON that `baton stats --json` prints. Any thread. */
#pragma once

#include "blocks/main/snapshot.h"

/* False if memory was refused. */
bool stats_json_write(struct buffer *text, const struct snapshot *snapshot);
