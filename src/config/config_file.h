/* Configuration files: libconfig's syntax, or NDB's config.ini if the name ends in .ini. One thread at a time
 * in the whole process, because inih's options are global. */
#pragma once

#include "config/config.h"

/* `node_id` picks one of a config.ini's [ndbd] sections by its NodeId; 0 takes the first. */
bool config_file_read(struct config *config, const char *path, unsigned node_id, struct failure *failure);
