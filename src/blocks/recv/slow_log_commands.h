/* SLOWLOG and LATENCY. On recv's thread. */
#pragma once

#include "blocks/recv/session.h"

command_answer slow_log_commands_get, slow_log_commands_len, slow_log_commands_reset;
command_answer slow_log_commands_latest, slow_log_commands_histogram, slow_log_commands_reset_latency;
