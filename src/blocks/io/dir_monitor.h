/* io's watch on DataDir. While a start would not find the node's data there, writes are refused, and the log
 * says why. Only io's thread. */
#pragma once

#include "disk/redo_space.h"
#include "disk/storage.h"

enum dir_state { DIR_IN_PLACE, DIR_MOVED, DIR_LOST };

struct dir_monitor {
    enum dir_state state;
    bool is_moved;
    struct failure move;
};

/* Looks at the directory and its files. */
void dir_monitor_inspect(struct dir_monitor *monitor, struct storage *storage);
/* Tells the other threads what is known by now. True if that is news. */
bool dir_monitor_publish(struct dir_monitor *monitor, struct storage *storage, struct redo_space *space);
