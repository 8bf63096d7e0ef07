/* Files in libconfig's syntax, with the settings at the top level. For config_file_read(). */
#pragma once

#include "config/config.h"

/* `text` is as text_file_read() gives it. */
bool libconfig_file_apply(struct config *config, const char *path, const char *text, struct failure *failure);
