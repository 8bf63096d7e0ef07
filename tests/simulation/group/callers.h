/* The clients of a group, and what they may rely on. They go from node to node until one serves them.
 *
 * Most raise and read counters, in pairs that one EXEC raises together. A reply must show at least what any
 * reply showed before its request was sent, a backup's too; so a lost write and a stale read both show. No
 * counter passes the number of tries that were not refused. The others write all kinds of keys.
 *
 * Each machine has an onlooker too. It reads the latest pair just when that node, as a backup, applies an
 * epoch, and so sees half of the EXEC if anybody can. */
#pragma once

#include "machines.h"

void callers_begin(const struct group_plan *plan);
void callers_end(void);
/* How many writes have been acknowledged. */
uint64_t callers_count_writes(void);
/* An operator has given up writes. A backup that has them may go on showing them until it is in sync again.
 */
void callers_forget(void);
void callers_on_all_in_sync(void);

/* Reads all keys from one node. Empty if it has refused, or not answered. */
struct bytes callers_read_all(unsigned machine);
