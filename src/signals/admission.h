/* What the node lets in just now, and how much it has let in. Any thread. */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>

#include "base/bytes.h"

/* Reshaping and stopping narrow it. */
enum admission_level { ADMIT_ALL, ADMIT_OPEN_WORK, ADMIT_NOTHING };

struct admission {
    alignas(CACHE_LINE_BYTES) atomic_bool is_loading;
    _Atomic enum admission_level level;
    atomic_uint write_holds; /* while there is one, recv admits no write */
    unsigned max_clients;    /* MaxClients, or less if descriptors are short */

    alignas(CACHE_LINE_BYTES) atomic_uint open_transactions;
    atomic_uint open_scans;
    atomic_uint connection_count;
};
