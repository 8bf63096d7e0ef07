#include "deadlines.h"

#include "attempts.h"
#include "flushes.h"

enum { SHORT_MS_MAX = 60, LONG_MS = 100000000, KEPT_MAX = 1024, EXTENDERS = 2 };

struct extender {
    struct errand errand;
    unsigned fresh, checked; /* keys are named for attempts; 0 for none */
    bool extends;
};

static struct {
    unsigned keys[KEPT_MAX], count;
} kept[RANGES];

static void check(const struct errand *errand, unsigned key, struct bytes *replies)
{
    if (reply_take_number(replies) < LONG_MS / 2 &&
        !flushes_may_have_hit(errand->range, attempts_get(key)->moment))
        world_fail("node %u has lost %se%u, or its later deadline", errand->machine,
                   ranges_tag(errand->range), key);
}

static void hear(struct errand *errand, enum call_end end, struct bytes replies)
{
    struct extender *extender = CONTAINER_OF(errand, struct extender, errand);
    unsigned range = errand->range;
    if (end == CALL_ANSWERED && !extender->extends) {
        errand->pause_ns = 1 + world_scale(SHORT_MS_MAX * NS_PER_MS);
        extender->extends = true;
        return;
    }
    extender->extends = false;
    if (end != CALL_ANSWERED)
        return;
    if (reply_take_number(&replies) && kept[range].count < KEPT_MAX) {
        kept[range].keys[kept[range].count++] = extender->fresh;
        world_count(TALLY_SHARD_EXTENSIONS, ranges_have(ranges_moving(), range));
    }
    if (extender->checked)
        check(errand, extender->checked, &replies);
}

static void ask(struct errand *errand)
{
    struct extender *extender = CONTAINER_OF(errand, struct extender, errand);
    errand_go_for(errand, extender->extends ? errand->range : errands_pick_range());
    unsigned range = errand->range;
    if (!extender->extends) {
        extender->fresh = attempts_begin();
        talk_say(errand->talk, "SET %se%u v PX %u", ranges_tag(range), extender->fresh,
                 (unsigned)world_between(1, SHORT_MS_MAX));
        return;
    }
    talk_say(errand->talk, "PEXPIRE %se%u %u", ranges_tag(range), extender->fresh, LONG_MS);
    extender->checked =
        kept[range].count ? kept[range].keys[kept[range].count - 1 - world_scale(kept[range].count - 1)] : 0;
    if (extender->checked)
        talk_say(errand->talk, "PTTL %se%u", ranges_tag(range), extender->checked);
}

void deadlines_begin(void)
{
    static struct extender extenders[EXTENDERS];
    for (unsigned i = 0; i < EXTENDERS; i++) {
        extenders[i].errand = (struct errand){.ask = ask, .hear = hear};
        errands_add(&extenders[i].errand);
    }
}

bool deadlines_audit(struct errand *auditor, uint64_t *digest)
{
    unsigned range = auditor->range;
    struct bytes replies;
    for (unsigned i = 0; i < kept[range].count; i++)
        talk_say(auditor->talk, "PEXPIRETIME %se%u", ranges_tag(range), kept[range].keys[i]);
    if (!errand_await(auditor, &replies))
        return false;
    errands_digest(digest, replies);
    for (unsigned i = 0; i < kept[range].count && !auditor->reads_backups; i++)
        check(auditor, kept[range].keys[i], &replies);
    return true;
}
