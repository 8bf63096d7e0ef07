/* MULTI, EXEC and WATCH. The queue stays in the session, so a client holds no lock until its EXEC, which
 * becomes one task. On recv's thread. */
#pragma once

#include "blocks/recv/session.h"

command_answer multi_begin, multi_queue, multi_discard, multi_unwatch;
command_issuer multi_exec, multi_watch;

/* Drops the queue and ends the watches. `recv` is NULL once the blocks are gone. */
void multi_reset(struct session *session, struct pipeline *pipeline, struct recv *recv);
