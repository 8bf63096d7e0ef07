/* One partition's part in DBSIZE, KEYS, SCAN and FLUSHALL, a short slice at a time. On an ldm's thread. */
#include "blocks/ldm/ldm.h"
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
    struct key_snapshot *notes;
    struct buffer *reply;
    const struct key_hasher *hasher;
};

int keyspace_count(struct access *access, const struct request *request, struct buffer *reply)
{
    (void)request, (void)reply;
    struct partition *partition = access->cursor.partition;
    if (upkeep_sweep(partition, access_now_ms(access)))
        return OPERATION_UNFINISHED;
    atomic_fetch_add(&access->command->count, (int64_t)counter_get(&partition->kv.rows.count));
    return BATON_OK;
}

static void list_key(void *context, struct bytes key, unsigned content)
{
    static const unsigned option_for[] = {[ROW_STRING] = RESP_WITH_STRINGS, [ROW_HASH] = RESP_WITH_HASHES};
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
    if (!row_is_expired(row, listing->now_ms) &&
        !key_snapshot_has_note(
            listing->notes,
            &(struct key_name){0, key_hash_tagged(listing->hasher, row_key(row)), row_key(row)}))
        list_key(context, row_key(row), row->kind);
    return false;
}

/* The value is the pattern, and `argument` the position to stop at. */
int keyspace_list(struct access *access, const struct request *request, struct buffer *reply)
{
    struct bytes pattern = request_value(request);
    struct key_snapshot no_notes = {0};
    struct listing listing = {.pattern = pattern,
                              .matches_all = bytes_equal(pattern, bytes_of_string("*")),
                              .options = request->options,
                              .now_ms = access_now_ms(access),
                              .notes = access->plan->notes ? &access->plan->notes[request->id] : &no_notes,
                              .reply = reply,
                              .hasher = access->cursor.fragment->rows.hasher};
    uint64_t until = (uint64_t)request->argument;
    size_t buckets = 1 + SLICE_BUCKETS / (1 + pattern.length / PATTERN_BYTES_FOR_A_KEY);
    access->position = hash_index_walk(&access->cursor.partition->kv.rows, access->position, until, buckets,
                                       list_row, &listing);
    listing.notes->position = access->position;
    bool has_more = access->position < until ||
                    key_snapshot_drain(listing.notes, buckets * NOTES_FOR_A_BUCKET, list_key, &listing);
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
