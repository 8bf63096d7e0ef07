/* The scans that are open in a tc: their requests, their limits, and their end when a client goes silent or
 * away. On that tc's thread. */
#pragma once

#include <sys/queue.h>

#include "signals/request.h"

struct tc;
struct scan_signal;

enum { SCANS_FOR_A_CONNECTION_MAX = 4096, SCANS_MAX = 16384 };

struct scans {
    struct scan *by_name;
    TAILQ_HEAD(, scan) idle;    /* those that wait for their client, longest first */
    TAILQ_HEAD(, scan) waiting; /* those that were asked for a batch, and wait for their turn */
    unsigned running_count;     /* those that have sources away */
};

void scans_init(struct scans *scans);
/* At the node's end, when no block runs any more. */
void scans_forget_all(struct tc *tc);

void scans_on_request(struct tc *tc, const struct request *request);
void scans_on_filled(struct tc *tc, const struct scan_signal *signal);
void scans_on_client_gone(struct tc *tc, struct connection *connection);
void scans_on_timer(struct tc *tc);
