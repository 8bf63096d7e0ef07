#include "queues.h"

#include "attempts.h"
#include "flushes.h"

enum { WAITERS = 2, PUSHED_MAX = 4096 };

struct queue {
    unsigned pushed[PUSHED_MAX], pushed_count; /* the attempts that were acknowledged */
    unsigned lost_pops;
};

static struct {
    struct queue each[RANGES];
    struct errand pusher, waiters[WAITERS];
    struct lookout lookouts[WAITERS];
    unsigned pushing;
} queues;

static void hear_pop(struct errand *errand, enum call_end end, struct bytes replies)
{
    queues.each[errand->range].lost_pops += end == CALL_LOST;
    struct lookout *lookout = &queues.lookouts[errand - queues.waiters];
    ranges_recall_lookout(lookout);
    world_count(TALLY_SHARD_MOVED_WAITS,
                end == CALL_REFUSED &&
                    ranges_have(lookout->ever_served & ~lookout->always_owned, errand->range));
    if (end != CALL_ANSWERED)
        return;
    if (reply_take_line(&replies).number != 2)
        world_fail("node %u ends a wait that has no timeout", errand->machine);
    reply_take_line(&replies);
    int64_t element = reply_take_number(&replies);
    uint64_t moment = world_moment();
    attempts_see(element);
    if (attempts_get((unsigned)element)->seen_moment < moment)
        world_fail("element %u of %sq is taken twice", (unsigned)element, ranges_tag(errand->range));
}

static void ask_to_pop(struct errand *errand)
{
    errand_go_for(errand, errands_pick_range());
    ranges_post_lookout(&queues.lookouts[errand - queues.waiters], errand->machine);
    talk_say(errand->talk, "BLPOP %sq 0", ranges_tag(errand->range));
}

static void hear_push(struct errand *errand, enum call_end end, struct bytes replies)
{
    (void)replies;
    struct queue *queue = &queues.each[errand->range];
    if (end == CALL_REFUSED)
        attempts_refuse(queues.pushing);
    else if (end == CALL_ANSWERED && queue->pushed_count < PUSHED_MAX)
        queue->pushed[queue->pushed_count++] = queues.pushing;
}

static void ask_to_push(struct errand *errand)
{
    errand_go_for(errand, WORLD_PICK(queues.waiters).range);
    queues.pushing = attempts_begin();
    talk_say(errand->talk, "RPUSH %sq %u", ranges_tag(errand->range), queues.pushing);
}

void queues_begin(void)
{
    queues.pusher = (struct errand){.ask = ask_to_push, .hear = hear_push, .slowness = 2};
    errands_add(&queues.pusher);
    for (struct errand *waiter = queues.waiters; waiter < queues.waiters + WAITERS; waiter++) {
        *waiter =
            (struct errand){.ask = ask_to_pop, .hear = hear_pop, .is_patient = true, .is_endless = true};
        errands_add(waiter);
    }
}

/* A waiter's last reply may still be on its way. */
static unsigned count_unheard_pops(unsigned range)
{
    unsigned count = queues.each[range].lost_pops;
    for (unsigned i = 0; i < WAITERS; i++)
        count += queues.waiters[i].is_calling && queues.waiters[i].range == range;
    return count;
}

static bool is_among(struct bytes replies, unsigned element)
{
    for (int64_t left = reply_take_line(&replies).number; left > 0; left--)
        if (reply_take_number(&replies) == element)
            return true;
    return false;
}

bool queues_audit(struct errand *auditor, uint64_t *digest)
{
    unsigned range = auditor->range, missing = 0;
    const struct queue *queue = &queues.each[range];
    struct bytes replies;
    talk_say(auditor->talk, "LRANGE %sq 0 -1", ranges_tag(range));
    if (!errand_await(auditor, &replies))
        return false;
    errands_digest(digest, replies);
    for (unsigned i = 0; i < queue->pushed_count && !auditor->reads_backups; i++) {
        const struct attempt *push = attempts_get(queue->pushed[i]);
        bool is_left = is_among(replies, queue->pushed[i]);
        if (is_left && push->seen_moment)
            world_fail("element %u of %sq was taken, and is back", queue->pushed[i], ranges_tag(range));
        missing += !is_left && !push->seen_moment && !flushes_may_have_hit(range, push->moment);
    }
    if (missing > count_unheard_pops(range))
        world_fail("%sq has lost elements", ranges_tag(range));
    return true;
}
