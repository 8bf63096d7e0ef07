/* KEYS and SCAN. They walk one partition after the other, a slice at a time, and list the keys that were
 * there when they began: from the second slice on, each partition keeps a snapshot for them. */
#include <stdlib.h>

#include "base/memory.h"
#include "commands/access.h"
#include "commands/families.h"
#include "commands/scan_options.h"
#include "protocol/resp_glob.h"
#include "protocol/resp_reply.h"

/* A step walks fewer buckets for a long pattern, since each key then costs more to match. */
enum { STEP_BUCKETS = 64, NOTES_FOR_A_BUCKET = 4, PATTERN_BYTES_FOR_A_KEY = 64 };

struct filter {
    struct bytes pattern;
    struct bytes type; /* without data, any will do */
    uint64_t from, until;
};

struct listing {
    struct command_progress progress;
    struct keyspace *keyspace; /* of the present slice */
    struct filter filter;
    bool matches_all;
    uint32_t table;
    int64_t now_ms;

    unsigned partition;
    uint64_t position;
    struct expiry_walk walk;
    struct key_snapshot *snapshots; /* one for each partition, or NULL */

    struct buffer keys;
    size_t key_count;
    size_t charged_bytes;
};

static void list_key(void *context, struct bytes key, unsigned kind)
{
    struct listing *listing = context;
    const struct filter *filter = &listing->filter;
    const struct slot_ledger *ledger = listing->keyspace->store->partitions[listing->partition]->ledger;
    if (unlikely(ledger) && !slot_set_has_key(&ledger->owned.set, key))
        return;
    if ((!filter->type.data || resp_argument_is(filter->type, ROW_TYPES[kind]->name)) &&
        (listing->matches_all || resp_glob_matches(filter->pattern, key))) {
        reply_bulk(&listing->keys, key);
        listing->key_count++;
    }
}

static bool has_note(const struct listing *listing, const struct row *row)
{
    const struct key_snapshot *snapshot = listing->snapshots ? &listing->snapshots[listing->partition] : NULL;
    if (!snapshot || snapshot->by_key.count == 0)
        return false;
    struct key_name name = {listing->table, key_hash_tagged(&listing->keyspace->store->hasher, row_key(row)),
                            row_key(row)};
    return key_snapshot_has_note(snapshot, &name);
}

static bool list_row(void *context, struct row *row)
{
    struct listing *listing = context;
    if (row_is_expired(row, listing->now_ms))
        return expiry_take(&listing->walk, row);
    if (!has_note(listing, row))
        list_key(listing, row_key(row), row->kind);
    return false;
}

/* True if the present partition has more. */
static bool take_a_step(struct listing *listing)
{
    struct partition *partition = listing->keyspace->store->partitions[listing->partition];
    struct fragment *fragment = partition_fragment(partition, listing->table);
    size_t buckets = 1 + STEP_BUCKETS / (1 + listing->filter.pattern.length / PATTERN_BYTES_FOR_A_KEY);
    uint64_t until = listing->filter.until;
    listing->walk = keyspace_expiry_walk(listing->keyspace, partition, fragment, listing->now_ms, true);
    listing->position =
        fragment ? hash_index_walk(&fragment->rows, listing->position, until, buckets, list_row, listing)
                 : until;
    if (!listing->snapshots)
        return listing->position < until;
    struct key_snapshot *snapshot = &listing->snapshots[listing->partition];
    snapshot->position = listing->position;
    listing->keys.failed |= snapshot->has_lost_one;
    return listing->position < until ||
           key_snapshot_drain(snapshot, buckets * NOTES_FOR_A_BUCKET, list_key, listing);
}

static void take_snapshots(struct listing *listing)
{
    const struct store *store = listing->keyspace->store;
    listing->snapshots = memory_need(store->partition_count * sizeof *listing->snapshots);
    for (unsigned i = 0; i < store->partition_count; i++) {
        struct key_snapshot *snapshot = &listing->snapshots[i];
        *snapshot = (struct key_snapshot){.table = listing->table,
                                          .now_ms = listing->now_ms,
                                          .position = i == listing->partition ? listing->position
                                                                              : listing->filter.from,
                                          .until = i < listing->partition ? 0 : listing->filter.until,
                                          .memory = listing->keyspace->note_memory};
        LIST_INSERT_HEAD(&store->partitions[i]->snapshots, snapshot, in_partition);
    }
}

/* Gives back all that it holds, and starts again from the keys as they are now. */
static void rewind_listing(struct listing *listing)
{
    struct keyspace *keyspace = listing->keyspace;
    for (unsigned i = 0; listing->snapshots && i < keyspace->store->partition_count; i++) {
        key_snapshot_drain(&listing->snapshots[i], SIZE_MAX, NULL, NULL);
        LIST_REMOVE(&listing->snapshots[i], in_partition);
    }
    free(listing->snapshots);
    buffer_free(&listing->keys);
    quota_give(keyspace->reply_memory, listing->charged_bytes);
    listing->snapshots = NULL;
    listing->partition = 0;
    listing->position = listing->filter.from;
    listing->key_count = listing->charged_bytes = 0;
    listing->now_ms = keyspace_now_ms(keyspace);
}

static void end_listing(struct command_progress *progress, struct keyspace *keyspace)
{
    struct listing *listing = CONTAINER_OF(progress, struct listing, progress);
    listing->keyspace = keyspace;
    rewind_listing(listing);
    free(listing);
}

/* Many listings may be half done at once, long before send sees any of their replies. */
static void charge_keys(struct listing *listing)
{
    struct quota *memory = listing->keyspace->reply_memory;
    quota_force(memory, listing->keys.length - listing->charged_bytes);
    listing->charged_bytes = listing->keys.length;
    listing->keys.failed |= listing->keys.length > 0 && quota_is_far_exceeded(memory);
}

/* False if it needs another slice. */
static bool run_slice(struct listing *listing)
{
    struct keyspace *keyspace = listing->keyspace;
    if (listing->snapshots && listing->snapshots[0].was_emptied)
        rewind_listing(listing);
    uint64_t slice_ends_ns = keyspace_slice_end_ns(keyspace);
    while (listing->partition < keyspace->store->partition_count &&
           !keyspace_reply_is_lost(keyspace, &listing->keys)) {
        if (!take_a_step(listing)) {
            keyspace_await_partition(keyspace, keyspace->store->partitions[listing->partition++]);
            listing->position = listing->filter.from;
        } else if (keyspace_slice_is_over(keyspace, slice_ends_ns)) {
            if (!listing->snapshots)
                take_snapshots(listing);
            charge_keys(listing);
            return false;
        }
    }
    return true;
}

static struct listing *start_or_resume(struct keyspace *keyspace, const struct call *call,
                                       const struct filter *filter)
{
    if (!*call->progress) {
        struct listing *listing = memory_need(sizeof *listing);
        *listing = (struct listing){.progress.end = end_listing,
                                    .filter = *filter,
                                    .matches_all = bytes_equal(filter->pattern, bytes_of_string("*")),
                                    .table = database_table(call_database(call)),
                                    .now_ms = keyspace_now_ms(keyspace),
                                    .position = filter->from};
        *call->progress = &listing->progress;
    }
    struct listing *listing = CONTAINER_OF(*call->progress, struct listing, progress);
    listing->keyspace = keyspace;
    return listing;
}

static int list(struct keyspace *keyspace, const struct call *call, const struct filter *filter,
                bool with_cursor, struct buffer *reply)
{
    struct listing *listing = start_or_resume(keyspace, call, filter);
    if (!run_slice(listing))
        return COMMAND_UNFINISHED;
    if (with_cursor)
        scan_reply_cursor(reply, listing->filter.until);
    reply->failed |= listing->keys.failed;
    reply_array(reply, listing->key_count);
    buffer_append(reply, buffer_bytes(&listing->keys));
    return BATON_OK;
}

int listings_keys(struct access *access, const struct call *call, struct buffer *reply)
{
    struct bytes arguments = call->arguments;
    struct filter all = {.pattern = resp_arguments_take(&arguments), .until = HASH_INDEX_END};
    return scan_pattern_fits(all.pattern, reply) ? list(access->keyspace, call, &all, false, reply)
                                                 : BATON_OK;
}

/* All partitions share the order of hashes, so a page is the same range in each. */
int listings_scan(struct access *access, const struct call *call, struct buffer *reply)
{
    struct bytes arguments = call->arguments;
    struct scan_options options;
    uint64_t from;
    if (!scan_parse_cursor(resp_arguments_take(&arguments), &from, reply) ||
        !scan_parse_options(arguments, true, &options, reply))
        return BATON_OK;
    struct key_counts counts = store_count_keys(access->keyspace->store, call_database(call));
    size_t total = counts.keys + counts.hidden;
    struct filter page = {options.pattern, options.type, from, scan_page_end(from, total, &options)};
    return list(access->keyspace, call, &page, true, reply);
}
