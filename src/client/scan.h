/* A scan as the client knows it. scan_define.c fills in what to ask for, and scan.c fetches and hands out the
 * rows. */
#pragma once

#include "client/queue.h"
#include "client/table.h"

#include <baton/scan.h>

/* In the order in which SCAN_OPEN carries them. */
enum baton_scan_part {
    BATON_SCAN_PARTITION_KEY,
    BATON_SCAN_LOW,
    BATON_SCAN_HIGH,
    BATON_SCAN_COLUMNS,
    BATON_SCAN_FILTER,
    BATON_SCAN_TERMS,
    BATON_SCAN_PARTS
};

struct baton_scan {
    baton_connection *connection;
    const baton_table *table;
    baton_transaction *transaction; /* or NULL */
    uint32_t transaction_number;
    int status; /* the first error, which ends the scan */
    struct baton_wire_scan header;
    struct baton_queue parts[BATON_SCAN_PARTS];

    bool started;
    bool fetching;
    bool closed;            /* while fetching: the reply's arrival frees it */
    uint32_t number;        /* the node's name for it; 0 before the first batch and after the last */
    uint64_t reconnections; /* its connection's, when it was opened */
    baton_callback *callback;
    void *context;

    struct baton_queue batch; /* the rows not yet taken */
};

/* The value of its SCAN_OPEN. */
size_t baton_scan_measure(const baton_scan *scan);
void baton_scan_write(const baton_scan *scan, uint8_t *out);
