/* Reads all that the node holds, while nobody else works, and checks the history that this ends. */
#pragma once

#include <stdbool.h>

/* After a crash with Durability=epoch, it may find an earlier state, back to the dataset's `synced_moment`.
 */
void audit_run(bool may_have_lost_writes);
