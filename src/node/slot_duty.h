/* Carries out the duty that rep has for a sharded node's pipeline (cluster/shard.h), and reports on it. It
 * works in the pauses of stance.h, so no request is on its way when a slot freezes or changes hands. For the
 * supervisor. */
#pragma once

#include "signals/pipeline.h"

/* All zeros at first. */
struct duty_work {
    bool holds_transactions; /* a freeze waits for the open ones to end, and holds back new ones */
    uint64_t gives_up_ns;    /* on that wait */
    struct slot_duty duty;   /* the last that it has carried out */
};

static inline bool slot_duty_is_open(const struct pipeline *pipeline)
{
    const struct sharding *sharding = pipeline->sharding;
    return sharding && atomic_load(&sharding->duty_number) != atomic_load(&sharding->report_number);
}

/* While the threads stand still, and have settled. The duty may stay open, for a later try. */
void slot_duty_carry_out(struct duty_work *work, struct pipeline *pipeline, uint64_t now_ns);
