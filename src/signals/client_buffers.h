/* ClientBufferMemory, in its two halves. Any thread. */
#pragma once

#include <stdalign.h>

#include "base/bytes.h"
#include "base/quota.h"

struct client_buffers {
    size_t reply_bytes_max; /* what one connection may leave unread */
    /* Requests, with all that they hold: locks, queued commands, watches and scans. */
    alignas(CACHE_LINE_BYTES) struct quota input;
    atomic_size_t scan_bytes; /* the scans' part of that */
    alignas(CACHE_LINE_BYTES) struct quota output;
};
