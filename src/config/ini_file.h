/* NDB's config.ini, read with inih. For config_file_read(). */
#pragma once

#include "config/config.h"

/* `text` is as text_file_read() gives it. */
bool ini_file_apply(struct config *config, const char *path, const char *text, unsigned node_id,
                    struct failure *failure);
