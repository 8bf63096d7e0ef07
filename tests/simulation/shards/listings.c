#include "listings.h"

#include "flushes.h"

enum listing { KEYS, SCAN, KEYS_AND_DBSIZE, LISTING_COUNT };

static struct {
    struct errand errand;
    struct lookout lookout;
    enum listing listing;
} lister;

static void say_listing(const struct errand *errand, enum listing listing)
{
    if (listing != KEYS_AND_DBSIZE) {
        talk_say(errand->talk, listing == KEYS ? "KEYS *" : "SCAN 0 COUNT 1000000");
        return;
    }
    talk_say(errand->talk, "MULTI");
    talk_say(errand->talk, "KEYS *");
    talk_say(errand->talk, "DBSIZE");
    talk_say(errand->talk, "EXEC");
}

static void check(const struct lookout *lookout, enum listing listing, struct bytes replies, uint64_t *digest)
{
    if (listing != KEYS)
        errands_skip_to_exec(&replies);
    bool is_whole = listing != SCAN || reply_take_number(&replies) == 0;
    int64_t count = reply_take_line(&replies).number;
    unsigned with_album = 0;
    for (int64_t i = 0; i < count; i++) {
        struct bytes key = reply_take_line(&replies).text;
        if (!ranges_have(lookout->ever_owned, ranges_of_key(key)))
            world_fail("node %u lists %.*s, which it hides", lookout->machine, (int)key.length, key.data);
        with_album |= (unsigned)(key.data[key.length - 1] == 'v') << ranges_of_key(key);
        errands_digest(digest, key);
    }
    if (listing == KEYS_AND_DBSIZE && reply_take_number(&replies) != count)
        world_fail("node %u counts other keys than it lists", lookout->machine);
    for (unsigned range = 0; range < RANGES && is_whole && ranges_are_settled(); range++)
        if (ranges_have(lookout->always_owned & ~with_album, range) && !flushes_may_have_hit(range, 0))
            world_fail("node %u does not list %sv", lookout->machine, ranges_tag(range));
}

static void hear(struct errand *errand, enum call_end end, struct bytes replies)
{
    ranges_recall_lookout(&lister.lookout);
    if (end != CALL_ANSWERED)
        return;
    check(&lister.lookout, lister.listing, replies, &(uint64_t){0});
    const struct pipeline *pipeline = machines_pipeline(errand->machine);
    world_count(TALLY_SHARD_LISTINGS, pipeline && store_count_keys(&pipeline->store, 0).hidden);
}

static void ask(struct errand *errand)
{
    errand_go_to(errand, errands_pick_machine());
    ranges_post_lookout(&lister.lookout, errand->machine);
    lister.listing = (enum listing)world_below(LISTING_COUNT);
    say_listing(errand, lister.listing);
}

void listings_begin(void)
{
    lister.errand = (struct errand){.ask = ask, .hear = hear, .reads_backups = true, .slowness = 1};
    errands_add(&lister.errand);
}

bool listings_audit(struct errand *auditor, uint64_t *digest)
{
    struct lookout lookout;
    struct bytes replies;
    ranges_post_lookout(&lookout, auditor->machine);
    say_listing(auditor, KEYS_AND_DBSIZE);
    bool is_answered = errand_await(auditor, &replies);
    ranges_recall_lookout(&lookout);
    if (is_answered)
        check(&lookout, KEYS_AND_DBSIZE, replies, digest);
    return is_answered;
}
