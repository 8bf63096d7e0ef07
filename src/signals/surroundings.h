/* The world outside a node: the real one, or a simulation's. */
#pragma once

#include "runtime/worker.h"
#include "store/key_hash.h"
#include "store/retired.h"

/* Carries out a RESHAPE request, away from the blocks' threads. */
struct reshaper {
    /* Ends with main_block_finish_reshape(). `layout` may be NULL, and `responsiveness` -1, for no change. */
    void (*begin)(struct reshaper *reshaper, const char *layout, int responsiveness);
};

struct surroundings {
    struct network *network;
    const int *listeners;
    size_t listener_count;
    unsigned port;
    struct time_source *time;
    struct grace_periods *grace_periods;
    struct reshaper *reshaper;
    struct disk *disk; /* NULL with Durability=none */
    struct key_hasher hasher;
};
