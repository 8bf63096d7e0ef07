/* batond --check: the settings in force, and the blocks that each thread would run. Any thread. */
#pragma once

#include "config/config.h"

#include <stdio.h>

void check_print(const struct config *config, bool as_json, FILE *output);
