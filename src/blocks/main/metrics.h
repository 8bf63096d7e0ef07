/* A snapshot in Prometheus's text format. Any thread. */
#pragma once

#include "blocks/main/snapshot.h"

void metrics_write(struct buffer *text, const struct snapshot *snapshot);
