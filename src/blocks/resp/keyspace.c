/* One partition's part in DBSIZE, KEYS, SCAN and FLUSHALL, a short slice at a time. On an ldm's thread. */
#include "blocks/ldm/access.h"
#include "blocks/resp/reply.h"
#include "protocol/resp_glob.h"

/* A slice is the shorter, the more each key costs to match. */
enum { SLICE_BUCKETS = 64, NOTES_FOR_A_BUCKET = 4, PATTERN_BYTES_FOR_A_KEY = 64 };

struct listing {
    struct bytes pattern;
    bool matches_all;
    unsigned options;
    int64_t now_ms;
    int64_t count;
    struct key_notes *notes;
    struct buffer *reply;
};

int keyspace_count(struct access *access, const struct request *request, struct buffer *reply)
{
    (void)request, (void)reply;
    struct partition *partition = access->cursor.partition;
    if (expiry_sweep(partition, access_now_ms(access)))
        return OPERATION_UNFINISHED;
    atomic_fetch_add(&access->command->count, (int64_t)counter_get(&partition->kv.rows.count));
    return BATON_OK;
}

static void list_key(void *context, struct bytes key, enum key_content content)
{
    static const unsigned option_for[] = {
        [KEY_HOLDS_A_STRING] = RESP_WITH_STRINGS, [KEY_HOLDS_A_HASH] = RESP_WITH_HASHES};
    struct listing *listing = context;
    if ((listing->options & option_for[content]) &&
        (listing->matches_all || resp_glob_matches(listing->pattern, key))) {
        reply_bulk(listing->reply, key);
        listing->count++;
    }
}

static bool list_row(void *context, struct row *row)
{
    const struct listing *listing = context;
    if (!row_is_expired(row, listing->now_ms) && !key_notes_has(listing->notes, row_key(row)))
        list_key(context, row_key(row), key_content_of(row));
    return false;
}

/* The value is the pattern, and `argument` the position to stop at. */
int keyspace_list(struct access *access, const struct request *request, struct buffer *reply)
{
    struct bytes pattern = request_value(request);
    struct key_notes no_notes = {0};
    struct listing listing = {.pattern = pattern,
                              .matches_all = bytes_equal(pattern, bytes_of_string("*")),
                              .options = request->options,
                              .now_ms = access_now_ms(access),
                              .notes = access->plan->notes ? &access->plan->notes[request->id] : &no_notes,
                              .reply = reply};
    uint64_t until = (uint64_t)request->argument;
    size_t buckets = 1 + SLICE_BUCKETS / (1 + pattern.length / PATTERN_BYTES_FOR_A_KEY);
    access->position = hash_index_walk(&access->cursor.partition->kv.rows, access->position, until, buckets,
                                       list_row, &listing);
    bool has_more = access->position < until ||
                    key_notes_drain(listing.notes, buckets * NOTES_FOR_A_BUCKET, list_key, &listing);
    atomic_fetch_add(&access->command->count, listing.count);
    reply->failed |= listing.notes->has_lost_one;
    return has_more ? OPERATION_UNFINISHED : BATON_OK;
}

int keyspace_flush(struct access *access, const struct request *request, struct buffer *reply)
{
    (void)request, (void)reply;
    access_empty_kv(access);
    return BATON_OK;
}
