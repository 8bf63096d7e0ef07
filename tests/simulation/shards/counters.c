#include "counters.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "flushes.h"

#define LOCK_NS_MAX (150 * NS_PER_MS)

enum { PIPELINE_MAX = 4, TEXT_BYTES = 32 };

/* It holds unless a flush has come since. */
struct sighting {
    int64_t count;
    uint64_t moment;
};

struct piper {
    struct errand errand;
    bool raises;
    unsigned count, ranges[PIPELINE_MAX];
    struct sighting least[PIPELINE_MAX];
};

static struct {
    struct sighting known[RANGES];
    int64_t tried[RANGES];
    struct piper pipers[2];

    struct errand locker;
    uint32_t transaction;
    bool holds_lock;
    struct sighting least;
    int64_t locked_count;
} counters;

static void check(const struct errand *errand, unsigned range, struct sighting least, int64_t count,
                  bool was_raised)
{
    int64_t lowest = (flushes_may_have_hit(range, least.moment) ? 0 : least.count) + was_raised;
    if (count < lowest || count > counters.tried[range])
        world_fail("node %u has %" PRId64 " for %sn, which must be from %" PRId64 " to %" PRId64,
                   errand->machine, count, ranges_tag(range), lowest, counters.tried[range]);
    struct sighting *known = &counters.known[range];
    if (count >= known->count || flushes_may_have_hit(range, known->moment))
        *known = (struct sighting){count, errand->asked_moment};
}

static void hear_pipeline(struct errand *errand, enum call_end end, struct bytes replies)
{
    struct piper *piper = CONTAINER_OF(errand, struct piper, errand);
    for (unsigned i = 0; i < piper->count && end != CALL_LOST; i++) {
        if (*replies.data == '-') {
            reply_take_line(&replies);
            counters.tried[piper->ranges[i]] -= piper->raises;
        } else {
            check(errand, piper->ranges[i], piper->least[i], reply_take_number(&replies), piper->raises);
        }
    }
}

static void ask_pipeline(struct errand *errand)
{
    struct piper *piper = CONTAINER_OF(errand, struct piper, errand);
    errand_go_for(errand, errands_pick_range());
    piper->raises = !world_one_in(3);
    piper->count = (unsigned)world_between(1, PIPELINE_MAX);
    for (unsigned i = 0; i < piper->count; i++) {
        unsigned range = piper->ranges[i] = i && world_one_in(2) ? errands_pick_range() : errand->range;
        piper->least[i] = counters.known[range];
        counters.tried[range] += piper->raises;
        talk_say(errand->talk, "%s %sn", piper->raises ? "INCR" : "GET", ranges_tag(range));
    }
}

static void say_native(struct errand *errand, uint8_t opcode, uint8_t flags, const char *value)
{
    char key[TEXT_BYTES] = "";
    if (opcode != BATON_WIRE_COMMIT)
        snprintf(key, sizeof key, "%sn", ranges_tag(errand->range));
    talk_say_native(
        errand->talk,
        (struct baton_wire_request){.opcode = opcode, .flags = flags, .transaction = counters.transaction},
        bytes_of_string(key), bytes_of_string(value));
}

static void hear_commit(struct errand *errand, enum call_end end, struct bytes replies)
{
    (void)replies;
    counters.tried[errand->range] -= end == CALL_REFUSED;
    if (end == CALL_ANSWERED)
        check(errand, errand->range, counters.least, counters.locked_count + 1, true);
    world_count(TALLY_SHARD_COMMITS, end == CALL_ANSWERED);
}

static void hear_write(struct errand *errand, enum call_end end, struct bytes replies)
{
    (void)replies;
    if (end != CALL_ANSWERED) {
        talk_hang_up(errand->talk);
        return;
    }
    counters.tried[errand->range]++;
    counters.least = counters.known[errand->range];
    say_native(errand, BATON_WIRE_COMMIT, 0, "");
    errand->hear = hear_commit;
}

static void hear_lock(struct errand *errand, enum call_end end, struct bytes replies)
{
    if (end != CALL_ANSWERED) {
        talk_hang_up(errand->talk);
        return;
    }
    struct bytes body;
    char text[TEXT_BYTES] = "";
    if (reply_take_native(&replies, &body) == BATON_OK)
        snprintf(text, sizeof text, "%.*s", (int)body.length, body.data);
    counters.locked_count = strtoll(text, NULL, 10);
    check(errand, errand->range, counters.least, counters.locked_count, false);
    counters.holds_lock = true;
    errand->pause_ns = 1 + world_scale(LOCK_NS_MAX);
}

static void ask_natively(struct errand *errand)
{
    if (counters.holds_lock) {
        char text[TEXT_BYTES];
        snprintf(text, sizeof text, "%" PRId64, counters.locked_count + 1);
        say_native(errand, BATON_WIRE_WRITE, 0, text);
        errand->hear = hear_write;
    } else {
        errand_go_for(errand, errands_pick_range());
        counters.transaction++;
        counters.least = counters.known[errand->range];
        say_native(errand, BATON_WIRE_READ,
                   BATON_WIRE_BEGIN | BATON_WIRE_LOCK_EXCLUSIVE | BATON_WIRE_IGNORE_ERROR, "");
        errand->hear = hear_lock;
    }
    counters.holds_lock = false;
}

void counters_begin(void)
{
    for (struct piper *piper = counters.pipers; piper < counters.pipers + COUNT_OF(counters.pipers);
         piper++) {
        piper->errand = (struct errand){.ask = ask_pipeline, .hear = hear_pipeline};
        errands_add(&piper->errand);
    }
    counters.locker = (struct errand){.ask = ask_natively, .is_native = true};
    if (world_one_in(2))
        errands_add(&counters.locker);
}

bool counters_audit(struct errand *auditor, uint64_t *digest)
{
    struct bytes replies;
    talk_say(auditor->talk, "GET %sn", ranges_tag(auditor->range));
    struct sighting least = auditor->reads_backups ? (struct sighting){0} : counters.known[auditor->range];
    if (!errand_await(auditor, &replies))
        return false;
    errands_digest(digest, replies);
    check(auditor, auditor->range, least, reply_take_number(&replies), false);
    return true;
}
