/* tc's side of plans. A plan whose keys all belong to one ldm goes there whole; plan_run.h describes the
 * others. */
#pragma once

#include "blocks/plan_run.h"
#include "blocks/tc/tc.h"

void plans_on_request(struct tc *tc, const struct request *request);
void plans_on_needs_locks(struct tc *tc, const struct plan_signal *signal);
void plans_on_phase_done(struct tc *tc, const struct plan_signal *signal);
