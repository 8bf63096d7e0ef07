/* How a node sets jemalloc up, and lives within a limit on what the process may map. For the supervisor. */
#pragma once

#include <stdint.h>

/* Under `ulimit -v` or `ulimit -d`, divides what may still be mapped: some is set aside for what the node
 * can't do without, some is left to clients and redo, and rows may have the rest. Call it once the store is
 * there, and before the threads start. */
void process_memory_divide(void);
/* Under such a limit, gives free pages back to the system. Returns when to call it again. */
uint64_t process_memory_purge_if_due(void);
