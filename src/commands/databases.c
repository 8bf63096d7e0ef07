/* Redis's commands on a database as a whole. */
#include "base/progress.h"
#include "commands/access.h"
#include "commands/families.h"
#include "protocol/resp_reply.h"

enum { COUNT_SLICE_BUCKETS = 1024 };

struct count {
    int64_t now_ms;
    int64_t keys;
};

static bool count_if_live(void *context, struct row *row)
{
    struct count *count = context;
    count->keys += !row_is_expired(row, count->now_ms);
    return false;
}

/* For when expired rows must stay, since there is no room to log their deletes. */
static int64_t count_one_by_one(struct fragment *fragment, int64_t now_ms)
{
    struct count count = {.now_ms = now_ms};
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
        struct fragment *fragment = partition_fragment(partition, database_table(call->database));
        if (fragment) {
            struct expiry_walk walk =
                keyspace_expiry_walk(keyspace, partition, fragment, access_now_ms(access), true);
            while (expiry_sweep(&walk))
                if (keyspace_slice_is_over(keyspace, slice_ends_ns))
                    return COMMAND_UNFINISHED;
            keys += walk.has_left_some ? count_one_by_one(fragment, walk.now_ms)
                                       : (int64_t)counter_get(&fragment->rows.count);
        }
        keyspace_await_partition(keyspace, partition);
    }
    return reply_integer(reply, keys);
}

/* SYNC and ASYNC are alike: the keys go at once, and their memory in the background. */
int databases_flush(struct access *access, const struct call *call, struct buffer *reply)
{
    struct bytes arguments = call->arguments, mode;
    if (call->count > 1 || (resp_arguments_next(&arguments, &mode) && !resp_argument_is(mode, "sync") &&
                            !resp_argument_is(mode, "async")))
        return reply_error(reply, REPLY_SYNTAX_ERROR);
    for (unsigned database = 0; database < DATABASE_COUNT; database++)
        if (database == call->database || (call->command->options & OPTION_ALL_DATABASES))
            keyspace_empty_database(access->keyspace, database);
    return reply_ok(reply);
}
