#include "flushes.h"

static struct {
    bool is_allowed, is_open;
    struct errand errand;
    struct lookout lookout;
    uint64_t hit_until[RANGES], gone_before[RANGES];
} flushes;

static void hear(struct errand *errand, enum call_end end, struct bytes replies)
{
    (void)replies;
    const struct lookout *lookout = &flushes.lookout;
    world_narrate("FLUSHALL ends as %d; the node served %#x at times, and %#x always", end,
                  lookout->ever_served, lookout->always_served);
    for (unsigned range = 0; range < RANGES; range++) {
        if (end != CALL_REFUSED && ranges_have(lookout->ever_served, range))
            flushes.hit_until[range] = world_moment();
        if (end == CALL_ANSWERED && ranges_have(lookout->always_served, range))
            flushes.gone_before[range] = errand->asked_moment;
    }
    ranges_recall_lookout(&flushes.lookout);
    flushes.is_open = false;
}

void flushes_begin(void)
{
    flushes.is_allowed = world_one_in(3);
    flushes.errand = (struct errand){.hear = hear, .is_patient = true};
    errands_add(&flushes.errand);
}

bool flushes_send(unsigned machine)
{
    if (!flushes.is_allowed || flushes.is_open)
        return false;
    world_narrate("node %u gets FLUSHALL", machine);
    world_count(TALLY_SHARD_FLUSHES_IN_MOVES, ranges_moving() != 0);
    flushes.is_open = true;
    ranges_post_lookout(&flushes.lookout, machine);
    errand_go_to(&flushes.errand, machine);
    talk_say(flushes.errand.talk, world_one_in(2) ? "FLUSHALL" : "FLUSHALL ASYNC");
    errand_go_on(&flushes.errand);
    return true;
}

bool flushes_may_have_hit(unsigned range, uint64_t moment)
{
    return flushes.hit_until[range] > moment ||
           (flushes.is_open && ranges_have(flushes.lookout.ever_served, range));
}

uint64_t flushes_gone_before(unsigned range)
{
    return flushes.gone_before[range];
}
