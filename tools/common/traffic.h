/* What a node's clients have met: latencies, hits, transactions and errors. For `stats` and `top`. Any
 * thread. */
#pragma once

#include "common/report.h"

/* Between two readings of the stats. With no `before`, since the node's start. The caller owns it. */
json_t *traffic_between(const json_t *before, const json_t *after);

enum { TRAFFIC_LINES = 4 };

void traffic_describe(const json_t *traffic, struct report_line lines[TRAFFIC_LINES]);
