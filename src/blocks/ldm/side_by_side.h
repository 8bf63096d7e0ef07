/* An ldm's steps of a batch that runs side by side, and the replies, if it is the last. On its thread. */
#pragma once

#include "blocks/ldm/ldm.h"
#include "signals/batch.h"

void side_by_side_run(struct ldm *ldm, struct batch *batch, struct participant *participant);
