/* Turns commands into the steps of a plan. On recv's thread. */
#pragma once

#include "blocks/resp/command.h"

/* Adds the call, of any kind, to the plan as one command. Its arguments must last as long as the plan. */
void planner_add(struct call *call, struct plan *plan);

plan_opening planner_open_with_ok;

command_planner planner_mget, planner_mset, planner_msetnx, planner_count, planner_rename;
command_planner planner_scan, planner_keys, planner_dbsize, planner_flush;
