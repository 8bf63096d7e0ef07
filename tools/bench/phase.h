/* What one phase of a load does. Read-only while it runs: any thread. */
#pragma once

#include "bench/load_options.h"
#include "bench/transaction.h"
#include "bench/zipf.h"

enum phase_order {
    PHASE_SWEEP, /* each requester goes through its own share of the rows, with transactions of `kind` */
    PHASE_SWEEP_INSERTED, /* the same, as far as this run's inserts got */
    PHASE_RANDOM          /* the workload's own mix, on any row */
};

struct phase {
    const char *name;
    enum phase_order order;
    enum transaction_kind kind;
    bool any_version; /* reads can't know which version is there */
    bool stops_at_error;
    bool uncancellable;

    uint32_t parallel;   /* the most transactions in flight on a requester */
    uint32_t operations; /* in a transaction */
    uint32_t weight;     /* what a transaction counts as, in operations: a scan its rows, a transfer one */
    double seconds;      /* 0: a sweep ends after one pass */
    double rate;         /* operations a second; 0: a closed loop */
};
