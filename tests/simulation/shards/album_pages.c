#include "album_pages.h"

#include <stdarg.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/random.h"
#include "ranges.h"
#include "world/scenario.h"

enum { RING = 12, RING_KEPT = 3, ELEMENTS_MAX = 400, RUN_MAX = 30, PADDING_MAX = 1400, FIRST_ID = 1000000 };

struct element {
    unsigned id, value;
    bool is_pending; /* in a stream's group */
};

/* In the order of their ids. */
struct pages {
    struct album_version version;
    unsigned count;
    struct element elements[ELEMENTS_MAX];
    unsigned lowest_id, highest_id, delivered_id; /* so far */
    bool has_group;
};

struct binding {
    enum cell_kind kind;
    int padding;
    unsigned first_count;
    struct pages last; /* that were worked out */
};

/* One step, and its commands if anybody is to hear them. */
struct turn {
    const struct binding *binding;
    struct pages *pages;
    struct random random;
    struct talk *talk;
    const char *tag;
};

static struct binding bindings[RANGES];
static char padding[PADDING_MAX];

void album_pages_begin(void)
{
    memset(padding, '.', sizeof padding);
    for (struct binding *binding = bindings; binding < bindings + RANGES; binding++) {
        /* A heavy one is too much for one slice of a copy. */
        bool is_heavy = world_one_in(RANGES);
        binding->kind = (enum cell_kind)world_between(CELL_HASH, CELL_STREAM);
        binding->padding =
            (int)(is_heavy ? world_between(PADDING_MAX * 3 / 4, PADDING_MAX) : world_scale(80));
        binding->first_count =
            is_heavy || world_one_in(2) ? ELEMENTS_MAX * 3 / 4 : 1 + (unsigned)world_scale(ELEMENTS_MAX / 2);
    }
}

static struct tape words;

__attribute__((format(printf, 1, 2))) static void add_words(const char *format, ...)
{
    char text[PADDING_MAX + 64];
    va_list arguments;
    va_start(arguments, format);
    tape_append(&words, bytes_of(text, (size_t)vsnprintf(text, sizeof text, format, arguments)));
    va_end(arguments);
}

/* The words that stand for an element: in the order of a reply, of a command that adds it, or only its name.
 */
enum wording { AS_READ, AS_ADDED, AS_NAMED };

static void add_element(const struct binding *binding, struct element element, enum wording wording)
{
    enum cell_kind kind = binding->kind;
    if (kind == CELL_SORTED_SET && wording == AS_ADDED)
        add_words(" %u", element.value);
    add_words(kind == CELL_STREAM ? " %u-1" : " %u", element.id);
    if (kind == CELL_HASH || kind == CELL_STREAM) {
        if (wording == AS_NAMED)
            return;
        add_words(kind == CELL_STREAM ? " f %u" : " %u", element.value);
    } else if (kind == CELL_LIST) {
        add_words("=%u", element.value);
    }
    tape_append(&words, bytes_of(padding, (size_t)binding->padding));
    if (kind == CELL_SORTED_SET && wording == AS_READ)
        add_words(" %u", element.value);
}

static void say(const struct turn *turn, const char *command)
{
    struct bytes rest = tape_take_all(&words);
    if (turn->talk)
        talk_say(turn->talk, "%s %sc%.*s", command, turn->tag, (int)rest.length, rest.data);
}

static void mention(const struct turn *turn, struct element element, enum wording wording)
{
    if (turn->talk)
        add_element(turn->binding, element, wording);
}

static unsigned draw(struct turn *turn, unsigned limit)
{
    return (unsigned)random_below(&turn->random, limit);
}

static void grow(struct turn *turn, unsigned count)
{
    static const char *const commands[] = {[CELL_HASH] = "HSET",
                                           [CELL_LIST] = "RPUSH",
                                           [CELL_SET] = "SADD",
                                           [CELL_SORTED_SET] = "ZADD",
                                           [CELL_STREAM] = "XADD"};
    struct pages *pages = turn->pages;
    enum cell_kind kind = turn->binding->kind;
    bool is_at_head = kind == CELL_LIST && draw(turn, 2);
    for (unsigned left = MIN(count, ELEMENTS_MAX - pages->count); left > 0; left--) {
        struct element element = {is_at_head ? --pages->lowest_id : ++pages->highest_id,
                                  .value = draw(turn, 1000)};
        if (is_at_head)
            memmove(pages->elements + 1, pages->elements, pages->count * sizeof element);
        pages->elements[is_at_head ? 0 : pages->count] = element;
        pages->count++;
        mention(turn, element, AS_ADDED);
        if (left == 1 || kind == CELL_STREAM)
            say(turn, is_at_head ? "LPUSH" : commands[kind]);
    }
    if (kind == CELL_STREAM && !pages->has_group) {
        add_words(" g 0");
        say(turn, "XGROUP CREATE");
        pages->has_group = true;
    }
}

static void remove_some(struct turn *turn, unsigned first, unsigned count)
{
    static const char *const commands[] = {
        [CELL_HASH] = "HDEL", [CELL_SET] = "SREM", [CELL_SORTED_SET] = "ZREM", [CELL_STREAM] = "XACK"};
    struct pages *pages = turn->pages;
    struct element *gone = pages->elements + first;
    enum cell_kind kind = turn->binding->kind;
    if (kind == CELL_LIST && (first == 0 || first + count == pages->count)) {
        add_words(" %u", count);
        say(turn, first == 0 ? "LPOP" : "RPOP");
    } else if (kind == CELL_LIST) {
        for (unsigned i = 0; i < count; i++) {
            add_words(" 1");
            mention(turn, gone[i], AS_NAMED);
            say(turn, "LREM");
        }
    } else {
        if (kind == CELL_STREAM)
            add_words(" g");
        for (unsigned i = 0; i < count; i++)
            mention(turn, gone[i], AS_NAMED);
        say(turn, commands[kind]);
    }
    if (kind == CELL_STREAM && first == 0) {
        add_words(" MAXLEN %u", pages->count - count);
        say(turn, "XTRIM");
    } else if (kind == CELL_STREAM) {
        for (unsigned i = 0; i < count; i++)
            mention(turn, gone[i], AS_NAMED);
        say(turn, "XDEL");
    }
    pages->count -= count;
    memmove(gone, gone + count, (pages->count - first) * sizeof *gone);
}

static void deliver(struct turn *turn, unsigned count)
{
    struct pages *pages = turn->pages;
    if (turn->talk)
        talk_say(turn->talk, "XREADGROUP GROUP g reader%u COUNT %u STREAMS %sc >", count % 2, count,
                 turn->tag);
    for (struct element *element = pages->elements; element < pages->elements + pages->count && count;
         element++) {
        if (element->id > pages->delivered_id) {
            element->is_pending = true;
            pages->delivered_id = element->id;
            count--;
        }
    }
}

static void change(struct turn *turn, unsigned place)
{
    struct element *element = &turn->pages->elements[place];
    enum cell_kind kind = turn->binding->kind;
    if (kind == CELL_STREAM) {
        element->is_pending = false;
        add_words(" g %u-1", element->id);
        say(turn, "XACK");
        deliver(turn, 1 + draw(turn, RUN_MAX));
    } else if (kind != CELL_SET) {
        element->value = draw(turn, 1000);
        if (kind == CELL_LIST)
            add_words(" %u", place);
        mention(turn, *element, AS_ADDED);
        say(turn, kind == CELL_LIST ? "LSET" : kind == CELL_HASH ? "HSET" : "ZADD");
    }
}

static void change_collection(struct turn *turn)
{
    struct pages *pages = turn->pages;
    unsigned choice = draw(turn, 40), run = 1 + draw(turn, RUN_MAX), few = MIN(run, pages->count);
    if (pages->count == 0) {
        grow(turn, turn->binding->first_count);
    } else if (choice == 0) {
        say(turn, "UNLINK");
        pages->count = pages->delivered_id = 0;
        pages->has_group = false;
    } else if (choice == 1 && turn->talk) {
        talk_say(turn->talk, "RENAME %sc %saside", turn->tag, turn->tag);
        talk_say(turn->talk, "RENAME %saside %sc", turn->tag, turn->tag);
    } else if (choice == 1) {
        return;
    } else if (choice < 14) {
        grow(turn, run);
    } else if (choice < 24) {
        remove_some(turn, draw(turn, 2) ? 0 : pages->count - few, few);
    } else if (choice < 28) {
        remove_some(turn, draw(turn, pages->count), 1);
    } else {
        change(turn, draw(turn, pages->count));
    }
}

static void take_step(unsigned range, struct talk *talk)
{
    struct pages *pages = &bindings[range].last;
    pages->version.step++;
    struct turn turn = {&bindings[range],
                        pages,
                        {(uint64_t)pages->version.life << 32 | pages->version.step},
                        talk,
                        ranges_tag(range)};
    change_collection(&turn);
}

static const struct pages *turn_to(unsigned range, unsigned life, unsigned step)
{
    struct pages *pages = &bindings[range].last;
    if (pages->version.life != life || pages->version.step > step)
        *pages = (struct pages){.version.life = life, .lowest_id = FIRST_ID, .highest_id = FIRST_ID};
    while (pages->version.step < step)
        take_step(range, NULL);
    return pages;
}

void album_pages_say_step(struct talk *talk, unsigned range, struct album_version version)
{
    turn_to(range, version.life, version.step - 1);
    take_step(range, talk);
    talk_say(talk, "SET %sr%u %u", ranges_tag(range), version.step % RING, version.step);
    talk_say(talk, "DEL %sr%u", ranges_tag(range), (version.step + RING - RING_KEPT) % RING);
}

void album_pages_ask_for_ring(struct talk *talk, unsigned range)
{
    for (unsigned i = 0; i < RING; i++)
        add_words(" %sr%u", ranges_tag(range), i);
    struct bytes keys = tape_take_all(&words);
    talk_say(talk, "MGET %sv%.*s", ranges_tag(range), (int)keys.length, keys.data);
}

void album_pages_check_ring(struct bytes *replies, unsigned range, struct album_version version)
{
    for (unsigned i = 0; i < RING; i++) {
        unsigned age = (version.step + RING - i) % RING;
        unsigned wanted = age < RING_KEPT && age < version.step ? version.step - age : 0;
        unsigned found = (unsigned)reply_take_number(replies);
        if (found != wanted)
            world_fail("%sr%u has %u at step %u, and not %u; 0 is for absent", ranges_tag(range), i, found,
                       version.step, wanted);
    }
}

void album_pages_ask_for_collection(struct talk *talk, unsigned range)
{
    const char *tag = ranges_tag(range);
    switch (bindings[range].kind) {
    case CELL_HASH:
        talk_say(talk, "HGETALL %sc", tag);
        break;
    case CELL_LIST:
        talk_say(talk, "LRANGE %sc 0 -1", tag);
        break;
    case CELL_SET:
        talk_say(talk, "SMEMBERS %sc", tag);
        break;
    case CELL_SORTED_SET:
        talk_say(talk, "ZRANGE %sc 0 -1 WITHSCORES", tag);
        break;
    default:
        talk_say(talk, "XRANGE %sc - +", tag);
        talk_say(talk, "XPENDING %sc g - + %u", tag, 2 * ELEMENTS_MAX);
    }
}

static void take_word(struct bytes *replies)
{
    struct reply_line line;
    while ((line = reply_take_line(replies)).type == '*')
        continue;
    tape_append(&words, bytes_of_string(" "));
    tape_append(&words, line.text);
}

/* For a sum, in which the place counts only where the order is the node's to keep. */
static uint64_t hash_words(enum cell_kind kind, unsigned place)
{
    struct bytes text = tape_take_all(&words);
    return XXH3_64bits_withSeed(text.data, text.length, kind == CELL_LIST || kind == CELL_STREAM ? place : 0);
}

static bool has_right_pending(struct bytes *replies, const struct pages *pages)
{
    struct reply_line head = reply_take_line(replies);
    int64_t left = head.number;
    for (const struct element *element = pages->elements; element < pages->elements + pages->count;
         element++) {
        if (!element->is_pending)
            continue;
        if (left-- == 0 || reply_take_line(replies).number != 4 || reply_take_number(replies) != element->id)
            return false;
        reply_take_line(replies); /* the consumer */
        reply_take_line(replies); /* how long ago */
        if (reply_take_number(replies) != 1)
            return false;
    }
    return left == 0 && (head.type == '*') == pages->has_group;
}

void album_pages_check_collection(struct bytes *replies, unsigned range, struct album_version version)
{
    const struct binding *binding = &bindings[range];
    const struct pages *pages = turn_to(range, version.life, version.step);
    enum cell_kind kind = binding->kind;
    bool has_pairs = kind == CELL_HASH || kind == CELL_SORTED_SET;
    unsigned count = (unsigned)reply_take_line(replies).number / (has_pairs ? 2 : 1);
    uint64_t difference = 0;
    for (unsigned i = 0; i < count && count == pages->count; i++) {
        for (unsigned left = kind == CELL_STREAM ? 3 : has_pairs ? 2 : 1; left > 0; left--)
            take_word(replies);
        difference += hash_words(kind, i);
        add_element(binding, pages->elements[i], AS_READ);
        difference -= hash_words(kind, i);
    }
    if (count != pages->count || difference || (kind == CELL_STREAM && !has_right_pending(replies, pages)))
        world_fail("%sc, of kind %d, is wrong at step %u: it has %u elements, and should have %u",
                   ranges_tag(range), kind, version.step, count, pages->count);
    world_count(TALLY_SHARD_COLLECTIONS, 1);
}
