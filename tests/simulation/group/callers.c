#include "callers.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "world/scheduler.h"

enum { COUNTERS = 6, OTHER_KEYS = 4, LARGE_VALUE_BYTES = 600 << 10, TIMEOUTS_OF_PATIENCE_MAX = 6 };

enum calling { WRITES, READS, READS_BACKUPS, FILLS };

struct caller {
    struct actor actor;
    enum calling calling;
    unsigned machine;
    struct plug *plug;
    struct tape replies;
    unsigned awaited; /* replies, of which the last counts */
    uint64_t due_ns;
    unsigned counter;
    int64_t least;
    uint64_t era;
};

static struct {
    struct group_plan plan;
    bool has_ended;
    uint64_t write_count, era;
    unsigned last_written;
    int64_t known[COUNTERS], tried[COUNTERS];
} callers;

__attribute__((format(printf, 2, 3))) static void say(struct caller *caller, const char *format, ...)
{
    char line[128];
    va_list arguments;
    va_start(arguments, format);
    wires_send(caller->plug, bytes_of(line, (size_t)vsnprintf(line, sizeof line, format, arguments)));
    va_end(arguments);
    wires_send(caller->plug, bytes_of_string("\r\n"));
    caller->awaited++;
}

static void put_long_value(struct caller *caller, unsigned key)
{
    static uint8_t value[LARGE_VALUE_BYTES];
    size_t length = world_one_in(10) ? world_below(sizeof value) : world_scale(4 * KIB);
    memset(value, 'a' + (int)world_below(26), length);
    say(caller, "*3\r\n$3\r\nSET\r\n$2\r\ns%u\r\n$%zu", key, length);
    wires_send(caller->plug, bytes_of(value, length));
    wires_send(caller->plug, bytes_of_string("\r\n"));
}

static void fill(struct caller *caller)
{
    unsigned key = (unsigned)world_below(OTHER_KEYS), number = (unsigned)world_below(200);
    say(caller, "SELECT %u", (unsigned)world_between(1, 2));
    switch (world_below(12)) {
    case 0:
        say(caller, world_one_in(3) ? "FLUSHDB" : "SWAPDB 1 2");
        break;
    case 1:
        say(caller, "BGSAVE");
        break;
    case 2:
        say(caller, "SET e%u v PX %u", key, 1 + number);
        break;
    case 3:
        say(caller, "RENAME l%u l%u", key, number % OTHER_KEYS);
        break;
    case 4:
        say(caller, "BLPOP l%u 0.05", key);
        break;
    case 5:
    case 6:
        say(caller, "RPUSH l%u %0*u", key, (int)world_scale(80), number);
        break;
    case 7:
    case 8:
        say(caller, "ZINCRBY z%u 1 m%0*u", key, (int)world_scale(80), number);
        break;
    default:
        put_long_value(caller, key);
    }
}

static void ask(struct caller *caller)
{
    if (!caller->plug) {
        caller->plug = wires_dial(caller->machine);
        if (caller->calling == READS_BACKUPS)
            say(caller, "READONLY");
    }
    unsigned counter = caller->counter =
        caller->calling == READS && world_one_in(2) ? callers.last_written : (unsigned)world_below(COUNTERS);
    caller->least =
        caller->calling == READS_BACKUPS ? 0 : callers.known[counter] + (caller->calling == WRITES);
    caller->era = callers.era;
    caller->due_ns = world_now_ns() + callers.plan.timeout_ns / 4 +
                     world_below(world_one_in(4) ? TIMEOUTS_OF_PATIENCE_MAX * callers.plan.timeout_ns
                                                 : callers.plan.timeout_ns / 2);
    if (caller->calling == FILLS) {
        fill(caller);
    } else if (caller->calling == WRITES) {
        callers.tried[counter]++;
        say(caller, "MULTI");
        say(caller, "INCR a%u", counter);
        say(caller, "INCR b%u", counter);
        say(caller, "EXEC");
    } else if (world_one_in(2)) {
        say(caller, "MGET a%u b%u", counter, counter);
    } else {
        say(caller, "GET a%u", counter);
    }
}

/* The length of the first reply, or 0 if that is not whole. Its numbers go to `*numbers`, if that is not
 * NULL. */
static size_t measure(struct bytes input, int64_t **numbers)
{
    size_t size = 0;
    for (long left = 1; left > 0; left--) {
        const uint8_t *line = input.data + size, *end = memchr(line, '\n', input.length - size);
        if (!end)
            return 0;
        long number = strchr("*$:", *line) ? strtol((const char *)line + 1, NULL, 10) : 0;
        size = (size_t)(end + 1 - input.data) + (*line == '$' && number >= 0 ? (size_t)number + 2 : 0);
        if (size > input.length)
            return 0;
        left += *line == '*' ? MAX(number, 0) : 0;
        if (numbers && (*line == ':' || *line == '$'))
            *(*numbers)++ = *line == ':' ? number : number < 0 ? 0 : strtol((const char *)end + 1, NULL, 10);
    }
    return size;
}

static void check(struct caller *caller, struct bytes reply)
{
    int64_t numbers[2], *end = numbers;
    unsigned counter = caller->counter;
    measure(reply, &end);
    if (end == numbers || numbers[0] != end[-1])
        world_fail("node %u shows a part of a change: %.*s", caller->machine, (int)reply.length, reply.data);
    if (caller->era != callers.era)
        return;
    if (numbers[0] < caller->least || numbers[0] > callers.tried[counter])
        world_fail("node %u has %" PRId64 " for counter %u, which must be from %" PRId64 " to %" PRId64,
                   caller->machine, numbers[0], counter, caller->least, callers.tried[counter]);
    callers.known[counter] = MAX(callers.known[counter], numbers[0]);
    callers.write_count += caller->calling == WRITES;
    callers.last_written = caller->calling == WRITES ? counter : callers.last_written;
    world_count(caller->calling == READS_BACKUPS ? TALLY_GROUP_BACKUP_READS : TALLY_GROUP_CHECKED, 1);
}

static void rest(struct caller *caller, bool moves_on)
{
    caller->awaited = 0;
    caller->due_ns =
        world_now_ns() + world_below(callers.plan.timeout_ns / (caller->calling == FILLS ? 2 : 4));
    if (!moves_on)
        return;
    wires_close(caller->plug);
    tape_take_all(&caller->replies);
    caller->plug = NULL;
    caller->machine = (unsigned)world_below(callers.plan.machine_count);
}

static void hear(struct caller *caller)
{
    wires_receive(caller->plug, &caller->replies);
    for (size_t size; (size = measure(tape_bytes(&caller->replies), NULL));) {
        struct bytes reply = tape_take(&caller->replies, size);
        if (--caller->awaited)
            continue;
        bool is_refused = *reply.data == '-';
        callers.tried[caller->counter] -= is_refused && caller->calling == WRITES;
        if (!is_refused && caller->calling != FILLS)
            check(caller, reply);
        rest(caller, is_refused || (caller->calling == READS_BACKUPS && world_one_in(4)));
        return;
    }
    if (wires_has_ended(caller->plug) || world_now_ns() >= caller->due_ns)
        rest(caller, true);
}

static uint64_t caller_due_ns(struct actor *actor)
{
    const struct caller *caller = CONTAINER_OF(actor, struct caller, actor);
    if (!caller->awaited)
        return callers.has_ended ? CLOCK_NEVER : caller->due_ns;
    return wires_has_news(caller->plug) ? 0 : caller->due_ns;
}

static void caller_act(struct actor *actor)
{
    struct caller *caller = CONTAINER_OF(actor, struct caller, actor);
    (caller->awaited ? hear : ask)(caller);
}

void callers_begin(const struct group_plan *plan)
{
    static const enum calling callings[] = {WRITES, WRITES, WRITES, READS, READS, READS_BACKUPS, FILLS};
    callers.plan = *plan;
    for (size_t i = 0; i < COUNT_OF(callings); i++) {
        struct caller *caller = world_allocate(sizeof *caller);
        *caller =
            (struct caller){.actor = {.due_ns = caller_due_ns, .act = caller_act}, .calling = callings[i]};
        scheduler_add(&caller->actor);
    }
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
}

static void send_native(struct plug *plug, enum baton_wire_opcode opcode, struct bytes key,
                        struct bytes value)
{
    struct baton_wire_request header = {.length = (uint32_t)(sizeof header + key.length + value.length),
                                        .id = opcode,
                                        .opcode = opcode,
                                        .key_length = (uint32_t)key.length};
    wires_send(plug, bytes_of(&header, sizeof header));
    wires_send(plug, key);
    wires_send(plug, value);
}

void callers_order(unsigned machine, enum baton_wire_opcode opcode, struct bytes key, struct bytes value)
{
    struct baton_wire_preamble preamble = {.version = BATON_WIRE_VERSION};
    memcpy(preamble.magic, BATON_WIRE_MAGIC, sizeof preamble.magic);
    struct plug *plug = wires_dial(machine);
    wires_send(plug, bytes_of(&preamble, sizeof preamble));
    send_native(plug, BATON_WIRE_HELLO, bytes_of_string(""), bytes_of_string(""));
    send_native(plug, opcode, key, value);
    wires_close(plug);
}

struct bytes callers_read_all(unsigned machine)
{
    struct caller reader = {.plug = wires_dial(machine)};
    say(&reader, "READONLY");
    for (unsigned i = 0; i < COUNTERS; i++)
        say(&reader, "MGET a%u b%u", i, i);
    for (unsigned i = 0; i < 2 * OTHER_KEYS; i++) {
        say(&reader, "SELECT %u", 1 + i / OTHER_KEYS);
        say(&reader, "GET s%u", i % OTHER_KEYS);
        say(&reader, "LRANGE l%u 0 -1", i % OTHER_KEYS);
        say(&reader, "ZRANGE z%u 0 -1 WITHSCORES", i % OTHER_KEYS);
        say(&reader, "PEXPIRETIME e%u", i % OTHER_KEYS);
    }
    size_t done = 0;
    bool is_refused = false;
    for (uint64_t end_ns = world_now_ns() + 20 * callers.plan.timeout_ns;
         reader.awaited && world_now_ns() < end_ns;) {
        machines_run_for(NS_PER_MS);
        wires_receive(reader.plug, &reader.replies);
        struct bytes all = tape_bytes(&reader.replies);
        for (size_t size; (size = measure(bytes_of(all.data + done, all.length - done), NULL));
             done += size, reader.awaited--)
            is_refused |= all.data[done] == '-';
    }
    wires_close(reader.plug);
    return reader.awaited || is_refused ? bytes_of("", 0) : tape_bytes(&reader.replies);
}
