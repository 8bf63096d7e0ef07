/* A live reshape. For the supervisor.
 *
 * The new threads start first, and wait. The node holds back new transactions until the open ones
 * have ended. Then the old threads stand still, the supervisor runs their last signals, the blocks are built
 * anew on the new workers, and those go on. Rows and connections only change owner, so the pause doesn't
 * depend on their size. */
#pragma once

#include "node/node.h"

/* `layout` may be NULL, and `responsiveness` -1, for no change. The outcome goes to main, which answers the
 * client. */
void reshape_node(struct node *node, const char *layout, int responsiveness);
