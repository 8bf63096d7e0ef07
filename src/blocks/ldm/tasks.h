/* Runs a task whole, on an ldm that owns or has borrowed the partitions of all its keys.
 *
 * A borrower never waits, since the commit that would free a lock may need what it has borrowed. So a task is
 * checked before its first change. If something is in its way, it leaves a waiter with each owner, and when
 * the last of those can go on, it comes again as a batch of its own. A read waits for no lock: it sees what
 * is committed, and a commit takes effect at one moment. On the runner's thread. */
#pragma once

#include "blocks/ldm/ldm.h"
#include "signals/task.h"

/* False if the task waits, or is unfinished. True if it has been answered, or has blocked. */
bool tasks_admit(struct ldm *runner, struct task *task);

/* For a waiter that wait_queue_next() gave. */
void tasks_resume(struct ldm *ldm, const struct waiter *waiter);

/* Sends one unfinished task on its next round, unless the last is still on its way. True if it did. */
bool tasks_continue_one(struct ldm *ldm);
/* For a stop. */
void tasks_give_up_unfinished(struct ldm *ldm);
