/* The two worst times for a crash, which chance alone would seldom hit: when a commit or a batch on several
 * ldms was under way as the last epoch closed, and when a checkpoint has just taken the last one's place. */
#pragma once

#include "signals/pipeline.h"

/* All zeros at first. */
struct bad_moments {
    uint64_t straddled_epoch;
    bool has_seen_checkpoint;
    uint64_t checkpoint_file;
};

/* As often as possible. */
void bad_moments_watch(struct bad_moments *moments, const struct pipeline *pipeline);
/* Whether an ldm with a transaction has yet to serve the end of an epoch, and a ticket before that. */
bool bad_moments_has_late_commit(const struct pipeline *pipeline);
/* Before each change of the disk. */
bool bad_moments_is_now(struct bad_moments *moments, const struct pipeline *pipeline);
