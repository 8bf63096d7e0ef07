/* io's watch on DataDir. While a start would not find the node's data there, writes are refused, and the log
 * says why. Only io's thread. */
#pragma once

#include "disk/redo_space.h"
#include "disk/storage.h"

enum custody_state { CUSTODY_IN_PLACE, CUSTODY_MOVED, CUSTODY_LOST };

struct custody {
    enum custody_state state;
    bool is_moved;
    struct failure move;
};

/* Looks at the directory and its files. */
void custody_inspect(struct custody *custody, struct storage *storage);
/* Tells the other threads what is known by now. True if that is news. */
bool custody_publish(struct custody *custody, struct storage *storage, struct redo_space *space);
