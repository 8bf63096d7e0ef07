/* Opens a connection to a RESP server. It blocks. Any thread. */
#pragma once

#include "bench/load.h"

/* A socket on which the server has accepted the password and is ready for commands, or -1. */
int resp_dial(const struct load_target *target, double timeout_seconds, struct failure *failure);
