/* Redis's commands on a database as a whole. */
#include "commands/databases.h"

#include "base/progress.h"
#include "commands/access.h"
#include "commands/families.h"
#include "protocol/resp_reply.h"

#define OUT_OF_RANGE "ERR DB index is out of range"

enum { COUNT_SLICE_BUCKETS = 1024, DRAWN_AMONG = 16 };

struct count {
    const struct partition *partition;
    int64_t now_ms;
    int64_t keys;
};

const char *databases_parse(struct bytes text, unsigned *database)
{
    int64_t number;
    if (!resp_number_parse(text, &number))
        return REPLY_NOT_AN_INTEGER;
    if (number < INT32_MIN || number > INT32_MAX)
        return "ERR value is out of range, value must between -2147483648 and 2147483647";
    *database = (unsigned)number;
    return number < 0 || number >= DATABASE_COUNT ? OUT_OF_RANGE : NULL;
}

const char *databases_parse_choice(const struct store *store, struct bytes text, unsigned *database)
{
    const char *error = databases_parse(text, database);
    return !error && *database && store->is_sharded ? "ERR SELECT is not allowed in cluster mode" : error;
}

static bool is_live(const struct partition *partition, const struct row *row, int64_t now_ms)
{
    return !row_is_expired(row, now_ms) && !partition_hides(partition, row_key(row));
}

static uint64_t count_shown(const struct partition *partition, const struct fragment *fragment)
{
    return counter_get(&fragment->rows.count) - counter_get(&partition->hidden_keys);
}

static bool count_if_live(void *context, struct row *row)
{
    struct count *count = context;
    count->keys += is_live(count->partition, row, count->now_ms);
    return false;
}

/* For when expired rows must stay, since there is no room to log their deletes. */
static int64_t count_one_by_one(const struct partition *partition, struct fragment *fragment, int64_t now_ms)
{
    struct count count = {partition, .now_ms = now_ms};
    for (uint64_t position = 0; position < HASH_INDEX_END; progress_show())
        position = hash_index_walk(&fragment->rows, position, HASH_INDEX_END, COUNT_SLICE_BUCKETS,
                                   count_if_live, &count);
    return count.keys;
}

/* The expired rows go first, so that the partitions' counts are exact. */
int databases_size(struct access *access, const struct call *call, struct buffer *reply)
{
    struct keyspace *keyspace = access->keyspace;
    const struct store *store = keyspace->store;
    uint64_t slice_ends_ns = keyspace_slice_end_ns(keyspace);
    int64_t keys = 0;
    for (unsigned i = 0; i < store->partition_count; i++) {
        struct partition *partition = store->partitions[i];
        struct fragment *fragment = partition_fragment(partition, database_table(call_database(call)));
        if (fragment) {
            struct expiry_walk walk =
                keyspace_expiry_walk(keyspace, partition, fragment, access_now_ms(access), true);
            while (expiry_sweep(&walk))
                if (keyspace_slice_is_over(keyspace, slice_ends_ns))
                    return COMMAND_UNFINISHED;
            keys += walk.has_left_some ? count_one_by_one(partition, fragment, walk.now_ms)
                                       : (int64_t)count_shown(partition, fragment);
        }
        keyspace_await_partition(keyspace, partition);
    }
    return reply_integer(reply, keys);
}

/* SYNC and ASYNC are alike: the keys go at once, and their memory in the background. */
int databases_flush(struct access *access, const struct call *call, struct buffer *reply)
{
    if (!command_is_flush_mode(call->arguments))
        return reply_error(reply, REPLY_SYNTAX_ERROR);
    for (unsigned database = 0; database < DATABASE_COUNT; database++)
        if (database == call_database(call) || (call->command->options & OPTION_ALL_DATABASES))
            keyspace_empty_database(access->keyspace, database);
    return reply_ok(reply);
}

int databases_swap(struct access *access, const struct call *call, struct buffer *reply)
{
    struct bytes arguments = call->arguments;
    int64_t numbers[2];
    if (access->keyspace->store->is_sharded)
        return reply_error(reply, "ERR SWAPDB is not allowed in cluster mode");
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (!resp_number_parse(resp_arguments_take(&arguments), &numbers[i]) ||
            numbers[i] != (int32_t)numbers[i])
            return reply_error(reply, "ERR invalid %s DB index", i == 0 ? "first" : "second");
    if (MIN(numbers[0], numbers[1]) < 0 || MAX(numbers[0], numbers[1]) >= DATABASE_COUNT)
        return reply_error(reply, OUT_OF_RANGE);
    if (numbers[0] != numbers[1])
        keyspace_swap_databases(access->keyspace, (unsigned)numbers[0], (unsigned)numbers[1]);
    return reply_ok(reply);
}

struct draw {
    struct random *random;
    const struct partition *partition;
    int64_t now_ms;
    const struct row *row;
    uint64_t live_count;
};

static bool draw_if_live(void *context, struct row *row)
{
    struct draw *draw = context;
    if (is_live(draw->partition, row, draw->now_ms) && random_below(draw->random, ++draw->live_count) == 0)
        draw->row = row;
    return false;
}

/* From the first buckets that have a live row, after a random position. */
static void draw_from(struct fragment *fragment, struct draw *draw)
{
    uint64_t start = random_below(draw->random, HASH_INDEX_END);
    const uint64_t ranges[][2] = {{start, HASH_INDEX_END}, {0, start}};
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        for (uint64_t at = ranges[i][0]; at < ranges[i][1] && draw->live_count < DRAWN_AMONG; progress_show())
            at = hash_index_walk(&fragment->rows, at, ranges[i][1], 1, draw_if_live, draw);
}

/* A partition is drawn by its share of the keys. If all of those have expired, the next will do. */
int databases_random_key(struct access *access, const struct call *call, struct buffer *reply)
{
    struct keyspace *keyspace = access->keyspace;
    const struct store *store = keyspace->store;
    struct draw draw = {&keyspace->random, .now_ms = access_now_ms(access)};
    uint64_t skipped = random_below(draw.random, store_count_keys(store, call_database(call)).keys);
    for (unsigned i = 0; i < 2 * store->partition_count && !draw.row; i++) {
        struct partition *partition = store->partitions[i % store->partition_count];
        struct fragment *fragment = partition_fragment(partition, database_table(call_database(call)));
        uint64_t count = fragment ? count_shown(partition, fragment) : 0;
        draw.partition = partition;
        if (count > skipped)
            draw_from(fragment, &draw);
        skipped -= MIN(count, skipped);
        keyspace_await_partition(keyspace, partition);
    }
    return draw.row ? reply_bulk(reply, row_key(draw.row)) : reply_null(reply, call->version);
}
