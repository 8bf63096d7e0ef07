/* MULTI, EXEC and WATCH. The queue stays in the session, so a client holds no lock until its EXEC, which
 * becomes one plan. On recv's thread. */
#pragma once

#include "blocks/resp/command.h"

command_answer multi_begin, multi_queue, multi_discard, multi_unwatch;
command_planner multi_plan_watch;

static inline bool multi_can_exec(const struct session *session)
{
    return session->is_in_multi && !session->has_refused_in_multi;
}

/* False means TAKE_PAUSED. */
bool multi_exec(struct call *call);
command_answer multi_refuse_exec;

/* Drops the queue and the watches. */
void multi_reset(struct session *session, struct pipeline *pipeline);
