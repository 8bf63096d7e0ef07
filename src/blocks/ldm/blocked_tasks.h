/* Clients that wait in a blocking command (commands/blocking.h). On the runner's thread.
 *
 * A task that blocks gives back its credit, joins the queue of each of its keys (store/blocked_keys.h), and
 * is left in its connection's `blocked.task`. Whoever takes it from there runs it again, through
 * tasks_admit(): an ldm that has changed one of the keys, or recv, at the timeout. It leaves its queues only
 * in such a run, which has all its partitions. So it takes exactly one element, however many ldms have fed
 * its keys.
 *
 * An ldm runs it on the spot if it has those partitions, and else sends it off as a batch of its own. The
 * clients behind it then wait for that batch. A new one joins them before its first run, which it gets in its
 * turn, or at its timeout. */
#pragma once

#include "blocks/ldm/ldm.h"
#include "signals/task.h"

/* Before a blocking command's first run. True if it has joined the queues behind a woken client, and is no
 * longer the caller's. */
bool blocked_tasks_give_way(struct ldm *runner, struct task *task);

/* After a run that ended in COMMAND_BLOCKS. Returns an enum baton_status. With BATON_OK the task is no longer
 * the caller's. */
int blocked_tasks_keep(struct ldm *runner, struct task *task);
/* For a task that has been kept, before it is destroyed. */
void blocked_tasks_remove(struct ldm *runner, struct task *task);

/* Goes through the queues of the keys that are ready. */
void blocked_tasks_serve(struct ldm *runner);
