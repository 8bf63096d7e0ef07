#include "blocks/resp/planner.h"

#include <ctype.h>

#include "blocks/resp/info.h"
#include "blocks/resp/reply.h"
#include "protocol/resp_glob.h"

enum { SCAN_COUNT_DEFAULT = 10 };

struct listing {
    struct bytes pattern;
    unsigned types;
    uint64_t from, until;
};

static void open_with_carried(const struct plan_command *planned, enum dialect dialect, struct buffer *reply)
{
    (void)dialect;
    buffer_append(reply, buffer_bytes(&planned->carried));
}

void planner_open_with_ok(const struct plan_command *planned, enum dialect dialect, struct buffer *reply)
{
    (void)planned, (void)dialect;
    reply_ok(reply);
}

static void open_with_count(const struct plan_command *planned, enum dialect dialect, struct buffer *reply)
{
    (void)dialect;
    reply_integer(reply, planned->count);
}

static void open_with_none_counted(const struct plan_command *planned, enum dialect dialect,
                                   struct buffer *reply)
{
    (void)dialect;
    reply_integer(reply, planned->count == 0);
}

static void open_array_of_steps(const struct plan_command *planned, enum dialect dialect,
                                struct buffer *reply)
{
    (void)dialect;
    reply_array(reply, planned->step_count);
}

static void open_array_of_count(const struct plan_command *planned, enum dialect dialect,
                                struct buffer *reply)
{
    (void)dialect;
    reply_array(reply, (size_t)planned->count);
}

static void open_page(const struct plan_command *planned, enum dialect dialect, struct buffer *reply)
{
    uint8_t cursor[RESP_NUMBER_BYTES_MAX];
    reply_array(reply, 2);
    reply_bulk(reply, resp_number_text(cursor, planned->argument));
    open_array_of_count(planned, dialect, reply);
}

/* False, with the error written, if one of the call's keys is past the limit. */
static bool keys_fit(const struct call *call, struct buffer *reply)
{
    struct bytes arguments = resp_request_after(&call->request, 0), key, values;
    while (arguments.length > BATON_KEY_BYTES_MAX &&
           command_next_key(call->command, &arguments, &key, &values)) {
        if (key.length > BATON_KEY_BYTES_MAX) {
            reply_error(reply, "ERR key is longer than %d KiB", BATON_KEY_BYTES_MAX >> 10);
            return false;
        }
    }
    return true;
}

void planner_add(struct call *call, struct plan *plan)
{
    struct plan_command *planned = plan_add_command(plan, open_with_carried);
    if (!planned || !keys_fit(call, &planned->carried))
        return;
    if (call->command->answer) {
        call->command->answer(call, &planned->carried);
        plan_charge(plan, planned->carried.capacity);
    } else if (call->command->plan) {
        call->command->plan(call, plan, planned);
    } else {
        struct request step = call_key_request(call);
        plan_add_step(plan, &step);
    }
}

/* `first_flags` are for the first step alone. */
static void add_key_steps(const struct call *call, struct plan *plan, enum operation operation,
                          unsigned options, unsigned first_flags)
{
    struct request step = {
        .opcode = (uint8_t)operation, .options = (uint16_t)options, .flags = (uint8_t)first_flags};
    struct bytes arguments = resp_request_after(&call->request, 0), key, values;
    for (; command_next_key(call->command, &arguments, &key, &values); step.flags = 0) {
        request_set_sections(&step, key, values);
        plan_add_step(plan, &step);
    }
}

void planner_mget(const struct call *call, struct plan *plan, struct plan_command *planned)
{
    planned->opening = open_array_of_steps;
    add_key_steps(call, plan, OP_MGET, 0, 0);
}

static bool has_whole_pairs(const struct call *call, struct buffer *reply)
{
    if (call->request.count % 2 == 0)
        reply_wrong_arity(reply, call->command->name);
    return call->request.count % 2;
}

void planner_mset(const struct call *call, struct plan *plan, struct plan_command *planned)
{
    if (!has_whole_pairs(call, &planned->carried))
        return;
    planned->opening = planner_open_with_ok;
    add_key_steps(call, plan, OP_MSET, 0, 0);
}

void planner_msetnx(const struct call *call, struct plan *plan, struct plan_command *planned)
{
    if (!has_whole_pairs(call, &planned->carried))
        return;
    planned->opening = open_with_none_counted;
    add_key_steps(call, plan, OP_EXISTS, RESP_USES_COUNT, 0);
    add_key_steps(call, plan, OP_MSET, RESP_USES_COUNT, REQUEST_AFTER_EARLIER_STEPS);
}

void planner_count(const struct call *call, struct plan *plan, struct plan_command *planned)
{
    planned->opening = open_with_count;
    add_key_steps(call, plan, call->command->operation, RESP_USES_COUNT, 0);
}

void planner_rename(const struct call *call, struct plan *plan, struct plan_command *planned)
{
    struct bytes from = call->request.leading[1], to = call->request.leading[2];
    struct request take = {.opcode = OP_RENAME_FROM, .options = bytes_equal(from, to) ? RESP_STAYS : 0};
    struct request put = {.opcode = OP_RENAME_TO, .flags = REQUEST_AFTER_EARLIER_STEPS};
    request_set_sections(&take, from, bytes_of(NULL, 0));
    request_set_sections(&put, to, bytes_of(NULL, 0));
    planned->opening = NULL;
    plan_add_step(plan, &take);
    plan_add_step(plan, &put);
}

static void add_listing(struct plan *plan, struct plan_command *planned, plan_opening *opening,
                        const struct listing *listing)
{
    if (listing->pattern.length > RESP_GLOB_PATTERN_BYTES_MAX) {
        reply_error(&planned->carried, "ERR pattern is longer than %d KiB",
                    RESP_GLOB_PATTERN_BYTES_MAX >> 10);
        return;
    }
    struct request step = {.opcode = OP_LIST_KEYS,
                           .options = (uint16_t)listing->types,
                           .hash = listing->from,
                           .argument = (int64_t)listing->until};
    request_set_sections(&step, bytes_of(listing->pattern.data, 0), listing->pattern);
    planned->opening = opening;
    planned->argument = (int64_t)(listing->until % HASH_INDEX_END);
    plan_add_listing_steps(plan, &step);
}

void planner_keys(const struct call *call, struct plan *plan, struct plan_command *planned)
{
    struct listing all = {call->request.leading[1], RESP_WITH_STRINGS | RESP_WITH_HASHES, 0, HASH_INDEX_END};
    add_listing(plan, planned, open_array_of_count, &all);
}

/* Any unsigned 64-bit number will do. One that the node never gave is past the end. */
static bool parse_cursor(struct bytes text, uint64_t *position)
{
    uint64_t cursor = 0;
    for (size_t i = 0; i < text.length; i++)
        if (!isdigit(text.data[i]) || __builtin_mul_overflow(cursor, 10, &cursor) ||
            __builtin_add_overflow(cursor, text.data[i] - '0', &cursor))
            return false;
    *position = MIN(cursor, HASH_INDEX_END);
    return text.length > 0;
}

/* Returns an error, or NULL. */
static const char *parse_scan_options(struct bytes arguments, struct listing *listing, int64_t *count)
{
    for (struct bytes word, value; resp_arguments_next(&arguments, &word);) {
        if (!resp_arguments_next(&arguments, &value))
            return REPLY_SYNTAX_ERROR;
        if (resp_argument_is(word, "match"))
            listing->pattern = value;
        else if (resp_argument_is(word, "type"))
            listing->types = resp_argument_is(value, "string") * RESP_WITH_STRINGS |
                             resp_argument_is(value, "hash") * RESP_WITH_HASHES;
        else if (!resp_argument_is(word, "count"))
            return REPLY_SYNTAX_ERROR;
        else if (!resp_number_parse(value, count))
            return REPLY_NOT_AN_INTEGER;
        if (*count < 1)
            return REPLY_SYNTAX_ERROR;
    }
    return NULL;
}

/* A cursor is a position in the order of hashes, which all partitions share and no resize changes. So a page
 * is a stretch of positions, as wide as should hold COUNT keys, and a scan meets each key once. */
void planner_scan(const struct call *call, struct plan *plan, struct plan_command *planned)
{
    struct listing page = {.pattern = bytes_of_string("*"), .types = RESP_WITH_STRINGS | RESP_WITH_HASHES};
    int64_t count = SCAN_COUNT_DEFAULT;
    const char *error = parse_cursor(call->request.leading[1], &page.from)
                            ? parse_scan_options(resp_request_after(&call->request, 1), &page, &count)
                            : "ERR invalid cursor";
    if (error) {
        reply_error(&planned->carried, "%s", error);
        return;
    }
    uint64_t pages = store_count_keys(&plan->pipeline->store, 0).keys / (uint64_t)count;
    page.until = MIN(page.from + HASH_INDEX_END / MAX(pages, 1) + 1, HASH_INDEX_END);
    add_listing(plan, planned, open_page, &page);
}

void planner_dbsize(const struct call *call, struct plan *plan, struct plan_command *planned)
{
    (void)call;
    planned->opening = open_with_count;
    plan_add_partition_steps(plan, &(struct request){.opcode = OP_COUNT_KEYS});
}

/* SYNC and ASYNC are alike: the keys go at once, and their memory in the background. */
void planner_flush(const struct call *call, struct plan *plan, struct plan_command *planned)
{
    const struct resp_request *request = &call->request;
    if (request->count > 2 || (request->count == 2 && !resp_argument_is(request->leading[1], "sync") &&
                               !resp_argument_is(request->leading[1], "async"))) {
        reply_error(&planned->carried, REPLY_SYNTAX_ERROR);
        return;
    }
    planned->opening = planner_open_with_ok;
    plan_add_partition_steps(plan, &(struct request){.opcode = OP_FLUSH});
}
