#include "albums.h"

#include <inttypes.h>

#include "album_pages.h"
#include "attempts.h"
#include "flushes.h"
#include "mover.h"

enum { WRITERS = 3, READERS = 1, BACKUP_READERS = 1 };

struct album {
    struct album_version known;
    uint64_t gone_before; /* a life that was seen before this moment has ended */
};

struct visitor {
    struct errand errand;
    struct album least; /* when it asked */
    struct album_version written;
    bool reads_collection, is_amid_a_copy;
};

static struct album albums[RANGES];

static struct visitor *visitor_of(struct errand *errand)
{
    return CONTAINER_OF(errand, struct visitor, errand);
}

static int64_t pack(struct album_version version)
{
    return ((int64_t)version.life << ATTEMPT_BITS | version.step) << ATTEMPT_BITS | version.attempt;
}

static struct album_version take_version(struct bytes *replies)
{
    const int64_t mask = (1 << ATTEMPT_BITS) - 1, number = reply_take_number(replies);
    return (struct album_version){(unsigned)(number >> 2 * ATTEMPT_BITS),
                                  (unsigned)(number >> ATTEMPT_BITS & mask), (unsigned)(number & mask)};
}

static struct album recall(unsigned range)
{
    return (struct album){albums[range].known, MAX(albums[range].gone_before, flushes_gone_before(range))};
}

static void check_absence(const struct errand *errand, struct album least)
{
    unsigned range = errand->range;
    bool may_be_absent =
        errand->reads_backups
            ? !ranges_are_settled() || flushes_may_have_hit(range, 0)
            : !least.known.life || flushes_may_have_hit(range, attempts_get(least.known.life)->moment);
    if (!may_be_absent)
        world_fail("node %u misses %sv", errand->machine, ranges_tag(range));
    if (!errand->reads_backups)
        albums[range].gone_before = MAX(albums[range].gone_before, errand->asked_moment);
}

static void check_version(const struct errand *errand, struct album least, struct album_version version)
{
    if (!version.life) {
        check_absence(errand, least);
        return;
    }
    const char *tag = ranges_tag(errand->range);
    struct album_version *known = &albums[errand->range].known;
    attempts_see(version.life);
    attempts_see(version.attempt);
    if (version.life == known->life && version.step == known->step && version.attempt != known->attempt)
        world_fail("the writes %u and %u have both made step %u of %sv", known->attempt, version.attempt,
                   version.step, tag);
    if (!errand->reads_backups && pack(version) < pack(least.known))
        world_fail("node %u has step %u of life %u for %sv, after step %u of life %u was seen",
                   errand->machine, version.step, version.life, tag, least.known.step, least.known.life);
    if (!errand->reads_backups && attempts_get(version.life)->seen_moment < least.gone_before)
        world_fail("node %u has life %u of %sv, which was flushed", errand->machine, version.life, tag);
    if (pack(version) > pack(*known))
        *known = version;
}

static void hear_exec(struct errand *errand, enum call_end end, struct bytes replies)
{
    struct visitor *writer = visitor_of(errand);
    if (end == CALL_LOST)
        return;
    struct reply_line line = {.number = -1};
    while (end == CALL_ANSWERED && (line = reply_take_line(&replies)).type != '*')
        continue;
    if (line.number < 0) {
        attempts_refuse(writer->written.attempt);
        return;
    }
    while (replies.length)
        if ((line = reply_take_line(&replies)).type == '-')
            world_fail("a step of %sv gets: %.*s", ranges_tag(errand->range), (int)line.text.length,
                       line.text.data);
    world_narrate("node %u has made step %u of %sv", errand->machine, writer->written.step,
                  ranges_tag(errand->range));
    world_count(TALLY_SHARD_SPLIT_COPIES, writer->is_amid_a_copy);
    check_version(errand, writer->least, writer->written);
}

static void hear_watch(struct errand *errand, enum call_end end, struct bytes replies)
{
    struct visitor *writer = visitor_of(errand);
    if (end != CALL_ANSWERED)
        return;
    reply_take_line(&replies);
    reply_take_line(&replies);
    struct album_version version = take_version(&replies);
    check_version(errand, writer->least, version);
    unsigned attempt = attempts_begin();
    writer->written =
        (struct album_version){version.life ? version.life : attempt, version.step + 1, attempt};
    writer->least = recall(errand->range);
    writer->is_amid_a_copy = mover_is_amid_a_collection(errand->range);
    talk_say(errand->talk, "MULTI");
    album_pages_say_step(errand->talk, errand->range, writer->written);
    talk_say(errand->talk, "SET %sv %" PRId64, ranges_tag(errand->range), pack(writer->written));
    talk_say(errand->talk, "EXEC");
    errand->hear = hear_exec;
}

static unsigned pick_range_to_write(void)
{
    for (unsigned range = 0; range < RANGES && !ranges_moving(); range++)
        if (!albums[range].known.life && world_one_in(2))
            return range;
    return errands_pick_range();
}

static void ask_to_write(struct errand *errand)
{
    errand_go_for(errand, pick_range_to_write());
    visitor_of(errand)->least = recall(errand->range);
    talk_say(errand->talk, "UNWATCH");
    talk_say(errand->talk, "WATCH %sv", ranges_tag(errand->range));
    talk_say(errand->talk, "GET %sv", ranges_tag(errand->range));
    errand->hear = hear_watch;
}

static void say_read(const struct errand *errand, bool reads_collection)
{
    if (reads_collection)
        talk_say(errand->talk, "MULTI");
    album_pages_ask_for_ring(errand->talk, errand->range);
    if (reads_collection) {
        album_pages_ask_for_collection(errand->talk, errand->range);
        talk_say(errand->talk, "EXEC");
    }
}

static struct album_version check_read(const struct errand *errand, struct album least, bool has_collection,
                                       struct bytes replies)
{
    if (has_collection)
        errands_skip_to_exec(&replies);
    reply_take_line(&replies);
    struct album_version version = take_version(&replies);
    check_version(errand, least, version);
    album_pages_check_ring(&replies, errand->range, version);
    if (has_collection)
        album_pages_check_collection(&replies, errand->range, version);
    return version;
}

static void hear_read(struct errand *errand, enum call_end end, struct bytes replies)
{
    if (end != CALL_ANSWERED)
        return;
    check_read(errand, visitor_of(errand)->least, visitor_of(errand)->reads_collection, replies);
    const struct pipeline *pipeline = machines_pipeline(errand->machine);
    world_count(TALLY_SHARD_BACKUP_READS, pipeline && membership_follows(pipeline->membership));
}

static void ask_to_read(struct errand *errand)
{
    struct visitor *reader = visitor_of(errand);
    errand_go_for(errand, errands_pick_range());
    reader->least = recall(errand->range);
    reader->reads_collection = world_one_in(4);
    say_read(errand, reader->reads_collection);
}

void albums_begin(void)
{
    static struct visitor visitors[WRITERS + READERS + BACKUP_READERS];
    album_pages_begin();
    for (unsigned i = 0; i < COUNT_OF(visitors); i++) {
        visitors[i].errand = (struct errand){.ask = i < WRITERS ? ask_to_write : ask_to_read,
                                             .hear = hear_read,
                                             .reads_backups = i >= WRITERS + READERS};
        errands_add(&visitors[i].errand);
    }
}

bool albums_have_all_begun(void)
{
    errands_hurry(0);
    for (unsigned range = 0; range < RANGES; range++)
        if (!albums[range].known.life)
            return false;
    return true;
}

bool albums_audit(struct errand *auditor, uint64_t *digest)
{
    struct album least = recall(auditor->range);
    struct bytes replies;
    say_read(auditor, true);
    if (!errand_await(auditor, &replies))
        return false;
    struct album_version version = check_read(auditor, least, true, replies);
    errands_digest(digest, bytes_of(&version, sizeof version));
    return true;
}
