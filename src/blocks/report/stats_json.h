/* A snapshot as the JSON that `baton stats --json` prints. Any thread. */
#pragma once

#include "blocks/report/snapshot.h"

/* False if memory was refused. */
bool stats_json_write(struct buffer *text, const struct snapshot *snapshot);
