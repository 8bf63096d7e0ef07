/* What batond does with DataDir while no node runs on it. Each prints what it found or did. */
#pragma once

#include "base/failure.h"

bool offline_verify(const char *data_dir, struct failure *failure);
bool offline_restore(const char *backup_path, const char *data_dir, struct failure *failure);
