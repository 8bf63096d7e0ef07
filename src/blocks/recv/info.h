/* What the node tells Redis clients about itself: INFO and TIME. On recv's thread. */
#pragma once

#include "blocks/recv/session.h"

command_answer info_report, info_time;
