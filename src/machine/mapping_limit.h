/* `ulimit -v` and `ulimit -d`. They count what a process has mapped, used or not, and jemalloc never unmaps.
 * So they can be reached before DataMemory is. Any thread. */
#pragma once

#include <stddef.h>

/* The lower of the two; SIZE_MAX if neither is set. It allocates nothing. */
size_t mapping_limit_bytes(void);
/* How much of that is kept back for what the node can't do without. SIZE_MAX likewise. */
size_t mapping_limit_spare_bytes(void);
/* How much more may be mapped now. */
size_t mapping_limit_room(void);
