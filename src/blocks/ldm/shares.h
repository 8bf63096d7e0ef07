/* An ldm's side of plans: the whole of one in a single trip, or its share of one, phase by phase
 * (plan_run.h). On that ldm's thread. */
#pragma once

#include "blocks/ldm/ldm.h"
#include "blocks/plan_run.h"

/* For a plan whose keys are all here. If it is small and nothing is in its way, it runs and is answered, with
 * no lock taken. Otherwise it goes back to tc for the long way, and this returns false. */
bool shares_run_in_one_trip(struct ldm *ldm, struct plan *plan);

void shares_on_phase(struct ldm *ldm, const struct plan_signal *signal);
void shares_on_keyspace_free(struct ldm *ldm, struct plan_share *share);
/* Goes on with the first of the busy shares. */
void shares_run_slice(struct ldm *ldm);
