/* What the node tells Redis clients about itself: INFO, CONFIG GET and TIME. On recv's thread. */
#pragma once

#include "blocks/resp/command.h"

struct key_counts {
    uint64_t keys, with_deadline;
};

/* From the partitions' counters, so it includes expired keys that the sweep hasn't reached. */
struct key_counts info_count_keys(const struct pipeline *pipeline);

command_answer info_report, info_config_get, info_time;
