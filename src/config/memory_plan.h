/* How the usable memory is divided, by the allowance that docs/reference/limits.md states. */
#pragma once

#include "config/notices.h"
#include "config/settings.h"

/* Resolves DataMemory, ClientBufferMemory and ScriptMemoryLimit, and gives a notice if the node may not fit.
 * PartitionsPerNode must be resolved. */
void memory_plan_fill_in(struct settings *settings, size_t usable_bytes, struct notices *notices);

/* How much one command may add to a full cache, beyond the allowance. */
size_t memory_plan_overdraft_bytes(const struct settings *settings, size_t usable_bytes);

/* How much redo may wait in memory for a slow disk. */
size_t memory_plan_backlog_bytes(const struct settings *settings);
