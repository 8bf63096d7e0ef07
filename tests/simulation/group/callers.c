#include "callers.h"

#include <inttypes.h>

#include "talk.h"
#include "world/scheduler.h"

#define STALL_NS_MAX (4 * NS_PER_MS)

enum { COUNTERS = 6, OTHER_KEYS = 4, LARGE_VALUE_BYTES = 600 << 10, TIMEOUTS_OF_PATIENCE_MAX = 6 };

enum calling { WRITES, READS, READS_BACKUPS, LOOKS_ON, FILLS };

struct caller {
    struct actor actor;
    enum calling calling;
    unsigned machine;
    struct talk talk; /* the last reply counts */
    uint64_t due_ns;
    unsigned counter;
    int64_t least;
    uint64_t era;
    bool may_see_lost_writes;
    uint64_t looked_at; /* an onlooker's: the count of writes at its last look */
};

static struct {
    struct group_plan plan;
    bool has_ended, backups_may_show_lost_writes;
    uint64_t write_count, era;
    unsigned last_written;
    int64_t known[COUNTERS], tried[COUNTERS];
} callers;

static void put_long_value(struct caller *caller, unsigned key)
{
    static char value[LARGE_VALUE_BYTES];
    size_t length = world_one_in(10) ? world_below(sizeof value) : world_scale(4 * KIB);
    memset(value, 'a' + (int)world_below(26), length);
    talk_say(&caller->talk, "SET s%u %.*s", key, (int)length, value);
}

static void fill(struct caller *caller)
{
    unsigned key = (unsigned)world_below(OTHER_KEYS), number = (unsigned)world_below(200);
    talk_say(&caller->talk, "SELECT %u", (unsigned)world_between(1, 2));
    switch (world_below(12)) {
    case 0:
        talk_say(&caller->talk, world_one_in(3) ? "FLUSHDB" : "SWAPDB 1 2");
        break;
    case 1:
        talk_say(&caller->talk, "BGSAVE");
        break;
    case 2:
        talk_say(&caller->talk, "SET e%u v PX %u", key, 1 + number);
        break;
    case 3:
        talk_say(&caller->talk, "RENAME l%u l%u", key, number % OTHER_KEYS);
        break;
    case 4:
        talk_say(&caller->talk, "BLPOP l%u 0.05", key);
        break;
    case 5:
    case 6:
        talk_say(&caller->talk, "RPUSH l%u %0*u", key, (int)world_scale(80), number);
        break;
    case 7:
    case 8:
        talk_say(&caller->talk, "ZINCRBY z%u 1 m%0*u", key, (int)world_scale(80), number);
        break;
    default:
        put_long_value(caller, key);
    }
}

static bool reads_backups(const struct caller *caller)
{
    return caller->calling == READS_BACKUPS || caller->calling == LOOKS_ON;
}

/* The counters of a pair are often in different ldms. With one of those held up, the read meets the epoch in
 * one, and is ahead of it or behind it in the other. */
static void look_on(struct caller *caller)
{
    caller->looked_at = callers.write_count;
    machines_stall_part(caller->machine, PART_ANY_WORKER, world_below(STALL_NS_MAX));
    talk_say(&caller->talk, "MGET a%u b%u", caller->counter, caller->counter);
}

static void ask(struct caller *caller)
{
    if (!caller->talk.plug) {
        talk_dial(&caller->talk, caller->machine);
        if (reads_backups(caller))
            talk_say(&caller->talk, "READONLY");
    }
    bool follows_writes = caller->calling == LOOKS_ON || (caller->calling == READS && world_one_in(2));
    unsigned counter = caller->counter =
        follows_writes ? callers.last_written : (unsigned)world_below(COUNTERS);
    caller->least = reads_backups(caller) ? 0 : callers.known[counter] + (caller->calling == WRITES);
    caller->era = callers.era;
    caller->may_see_lost_writes = reads_backups(caller) && callers.backups_may_show_lost_writes;
    caller->due_ns = world_now_ns() + callers.plan.timeout_ns / 4 +
                     world_below(world_one_in(4) ? TIMEOUTS_OF_PATIENCE_MAX * callers.plan.timeout_ns
                                                 : callers.plan.timeout_ns / 2);
    if (caller->calling == FILLS) {
        fill(caller);
    } else if (caller->calling == WRITES) {
        callers.tried[counter]++;
        talk_say(&caller->talk, "MULTI");
        talk_say(&caller->talk, "INCR a%u", counter);
        talk_say(&caller->talk, "INCR b%u", counter);
        talk_say(&caller->talk, "EXEC");
    } else if (caller->calling == LOOKS_ON) {
        look_on(caller);
    } else if (world_one_in(2)) {
        talk_say(&caller->talk, "MGET a%u b%u", counter, counter);
    } else {
        talk_say(&caller->talk, "GET a%u", counter);
    }
}

static void check(struct caller *caller, struct bytes reply)
{
    unsigned counter = caller->counter;
    struct bytes rest = reply;
    bool is_pair = *reply.data == '*';
    if (is_pair)
        reply_take_line(&rest);
    int64_t count = reply_take_number(&rest);
    if (is_pair && reply_take_number(&rest) != count)
        world_fail("node %u shows a part of a change: %.*s", caller->machine, (int)reply.length, reply.data);
    if (caller->era != callers.era)
        return;
    if (count < caller->least || count > callers.tried[counter])
        world_fail("node %u has %" PRId64 " for counter %u, which must be from %" PRId64 " to %" PRId64,
                   caller->machine, count, counter, caller->least, callers.tried[counter]);
    if (!caller->may_see_lost_writes)
        callers.known[counter] = MAX(callers.known[counter], count);
    callers.write_count += caller->calling == WRITES;
    callers.last_written = caller->calling == WRITES ? counter : callers.last_written;
    world_count(reads_backups(caller) ? TALLY_GROUP_BACKUP_READS : TALLY_GROUP_CHECKED, 1);
}

static void rest(struct caller *caller, bool moves_on)
{
    caller->due_ns =
        world_now_ns() + world_below(callers.plan.timeout_ns / (caller->calling == FILLS ? 2 : 4));
    if (!moves_on)
        return;
    talk_hang_up(&caller->talk);
    if (caller->calling != LOOKS_ON)
        caller->machine = (unsigned)world_below(callers.plan.machine_count);
}

static void hear(struct caller *caller)
{
    if (talk_listen(&caller->talk)) {
        struct bytes reply = talk_take_last(&caller->talk);
        bool is_refused = *reply.data == '-';
        callers.tried[caller->counter] -= is_refused && caller->calling == WRITES;
        if (!is_refused && caller->calling != FILLS)
            check(caller, reply);
        rest(caller, is_refused || (caller->calling == READS_BACKUPS && world_one_in(4)));
    } else if (wires_has_ended(caller->talk.plug) || world_now_ns() >= caller->due_ns) {
        rest(caller, true);
    }
}

static uint64_t caller_due_ns(struct actor *actor)
{
    const struct caller *caller = CONTAINER_OF(actor, struct caller, actor);
    if (caller->talk.awaited)
        return wires_has_news(caller->talk.plug) ? 0 : caller->due_ns;
    if (callers.has_ended)
        return CLOCK_NEVER;
    if (caller->calling == LOOKS_ON)
        return caller->looked_at != callers.write_count && machines_is_applying(caller->machine)
                   ? 0
                   : CLOCK_NEVER;
    return caller->due_ns;
}

static void caller_act(struct actor *actor)
{
    struct caller *caller = CONTAINER_OF(actor, struct caller, actor);
    (caller->talk.awaited ? hear : ask)(caller);
}

static void add_caller(enum calling calling, unsigned machine)
{
    struct caller *caller = world_allocate(sizeof *caller);
    *caller = (struct caller){
        .actor = {.due_ns = caller_due_ns, .act = caller_act}, .calling = calling, .machine = machine};
    scheduler_add(&caller->actor);
}

void callers_begin(const struct group_plan *plan)
{
    static const enum calling callings[] = {WRITES, WRITES, WRITES, READS, READS, READS_BACKUPS, FILLS};
    callers.plan = *plan;
    for (size_t i = 0; i < COUNT_OF(callings); i++)
        add_caller(callings[i], 0);
    for (unsigned machine = 0; machine < plan->machine_count; machine++)
        add_caller(LOOKS_ON, machine);
}

void callers_end(void)
{
    callers.has_ended = true;
}

uint64_t callers_count_writes(void)
{
    return callers.write_count;
}

void callers_forget(void)
{
    callers.era++;
    memset(callers.known, 0, sizeof callers.known);
    callers.backups_may_show_lost_writes = true;
}

void callers_on_all_in_sync(void)
{
    callers.backups_may_show_lost_writes = false;
}

struct bytes callers_read_all(unsigned machine)
{
    struct talk reader = {0};
    talk_dial(&reader, machine);
    talk_say(&reader, "READONLY");
    for (unsigned i = 0; i < COUNTERS; i++)
        talk_say(&reader, "MGET a%u b%u", i, i);
    for (unsigned i = 0; i < 2 * OTHER_KEYS; i++) {
        talk_say(&reader, "SELECT %u", 1 + i / OTHER_KEYS);
        talk_say(&reader, "GET s%u", i % OTHER_KEYS);
        talk_say(&reader, "LRANGE l%u 0 -1", i % OTHER_KEYS);
        talk_say(&reader, "ZRANGE z%u 0 -1 WITHSCORES", i % OTHER_KEYS);
        talk_say(&reader, "PEXPIRETIME e%u", i % OTHER_KEYS);
    }
    for (uint64_t end_ns = world_now_ns() + 20 * callers.plan.timeout_ns;
         !talk_listen(&reader) && world_now_ns() < end_ns;)
        machines_run_for(NS_PER_MS);
    wires_close(reader.plug);
    bool is_whole = !reader.awaited;
    struct bytes all = talk_take_all(&reader);
    for (struct bytes rest = all; is_whole && rest.length;)
        is_whole = reply_take_line(&rest).type != '-';
    return is_whole ? all : bytes_of("", 0);
}
