/* What the node tells Redis clients about itself: INFO, CONFIG GET and TIME. On recv's thread. */
#pragma once

#include "blocks/recv/session.h"

command_answer info_report, info_config_get, info_time;
