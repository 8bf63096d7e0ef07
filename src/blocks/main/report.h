/* How the main block answers STATS and HTTP requests. On its thread. */
#pragma once

#include "blocks/main/snapshot.h"
#include "signals/outbox.h"

void report_on_stats_request(struct snapshot *snapshot, const struct pipeline *pipeline,
                             struct outbox *outbox, const struct request *request);

/* The request's opcode is its enum http_route, and `omits_body` is set for HEAD. */
void report_on_http_request(struct snapshot *snapshot, const struct pipeline *pipeline, struct outbox *outbox,
                            const struct request *request);
