/* A run of a node group: two or three real nodes, their clients, and one mishap after another. */
#pragma once

/* A seed that is a multiple of this runs a group. */
enum { GROUP_SEED_EVERY = 10 };

void group_run(void);
