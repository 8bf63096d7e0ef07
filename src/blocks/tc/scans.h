/* The scans that are open in a tc: their requests, their limits, and their end when a client goes silent or
 * away. A scan belongs to its connection, and none runs while the node settles, so a reshape finds each of
 * them idle or waiting, and takes it along. On that tc's thread. */
#pragma once

#include <sys/queue.h>

#include "signals/request.h"

struct tc;
struct transaction;
struct scan_signal;

enum { SCANS_FOR_A_CONNECTION_MAX = 4096, SCANS_MAX = 16384 };

TAILQ_HEAD(scan_queue, scan);

struct scans {
    struct scan_queue idle;    /* those that wait for their client, longest first */
    struct scan_queue waiting; /* those that were asked for a batch, and wait for their turn */
    unsigned running_count;    /* those that have sources away */
    bool is_unsorted;          /* the queues have adopted scans */
};

void scans_init(struct scans *scans);
/* For a reshape, while the threads stand still: the connection's scans go on in its new tc. */
void scans_adopt(struct connection *connection);

/* `transaction` has admitted it, or is NULL. */
void scans_on_request(struct tc *tc, struct transaction *transaction, const struct request *request);
void scans_on_filled(struct tc *tc, const struct scan_signal *signal);
void scans_on_client_gone(struct tc *tc, struct connection *connection);
void scans_on_timer(struct tc *tc);
