#include "blocks/ldm/quick_lookups.h"

#include "commands/access.h"
#include "commands/native_entries.h"
#include "signals/prefetch.h"

enum { ROUND_LOOKUPS = 128 };

/* Those that have found their entry, and whose row is this ldm's too. They save the way through tc. */
struct staying {
    size_t count;
    struct request lookups[ROUND_LOOKUPS];
};

static struct request *post_to_tc(struct ldm *ldm, const struct request *lookup)
{
    return block_post(&ldm->block, lookup->connection->tc);
}

static void serve_at_entry(struct ldm *ldm, const struct request *lookup, struct staying *staying)
{
    struct key_name name = request_key_name(lookup), row;
    struct access access;
    int status = access_open(&access, &ldm->keyspace, &name)
                     ? native_entries_name_row(&access, lookup->looked_up_table, lookup->table, &row)
                     : BATON_TABLE_CHANGED;
    if (likely(status == BATON_OK)) {
        struct request *next = pipeline_owner(ldm->pipeline, row.hash) == &ldm->block
                                   ? &staying->lookups[staying->count++]
                                   : post_to_tc(ldm, lookup);
        *next = *lookup;
        next->table = lookup->looked_up_table;
        next->opcode = OP_ENTRY_READ_ROW;
        next->hash = row.hash;
        return;
    }
    outbox_reply(&ldm->outbox, lookup, status, bytes_of(NULL, 0), access_awaited_epoch(&access));
    counter_add(&ldm->keyspace.tally->operations, 1);
}

/* The row may be of another hash, so it must not be expired under this one. */
static bool open_likely_row(struct access *access, struct ldm *ldm, const struct request *lookup)
{
    const struct fragment *fragment =
        partition_fragment_in_slot(store_partition(&ldm->pipeline->store, lookup->hash), lookup->table);
    const struct row *row = fragment ? hash_index_guess(&fragment->rows, lookup->hash) : NULL;
    return row &&
           access_locate(access, &ldm->keyspace,
                         &(struct key_name){lookup->table, lookup->hash, row_key(row)}) &&
           !access_finds_expired(access);
}

static bool answer_from_row(struct ldm *ldm, const struct request *lookup)
{
    struct access access;
    if (!open_likely_row(&access, ldm, lookup))
        return false;
    struct call call = request_call(lookup);
    call.arguments = bytes_of(lookup->key, lookup->key_length + lookup->value_length);
    if (call.command->run(&access, &call, outbox_begin(&ldm->outbox, lookup)) != BATON_OK) {
        outbox_cancel(&ldm->outbox);
        return false;
    }
    outbox_end(&ldm->outbox, lookup, BATON_OK, access_awaited_epoch(&access));
    counter_add(&ldm->keyspace.tally->operations, 1);
    return true;
}

static void start_over(struct ldm *ldm, const struct request *lookup)
{
    struct request *again = post_to_tc(ldm, lookup);
    *again = *lookup;
    again->kind = SIGNAL_LOOKUP_REQUEST;
}

static size_t serve(struct ldm *ldm, const struct request *lookups, size_t count, struct staying *staying)
{
    struct prefetcher prefetcher = prefetcher_start(ldm->pipeline, lookups, count);
    size_t done = 0;
    while (done < count && !ldm->block.worker->is_overdue) {
        prefetcher_advance(&prefetcher, done);
        const struct request *lookup = &lookups[done++];
        if (lookup->opcode == OP_TABLE_READ_UNIQUE)
            serve_at_entry(ldm, lookup, staying);
        else if (unlikely(!answer_from_row(ldm, lookup)))
            start_over(ldm, lookup);
        if (unlikely((lookup->key_length | ldm->outbox.last_length) >= HEAVY_BYTES))
            worker_check_quota(ldm->block.worker);
    }
    return done;
}

size_t quick_lookups_serve(struct ldm *ldm, const struct request *lookups, size_t count)
{
    struct staying staying; /* not cleared: it is large */
    staying.count = 0;
    size_t done = serve(ldm, lookups, MIN(count, ROUND_LOOKUPS), &staying);
    for (size_t i = serve(ldm, staying.lookups, staying.count, &staying); i < staying.count; i++)
        *post_to_tc(ldm, &staying.lookups[i]) = staying.lookups[i];
    if (done == ROUND_LOOKUPS)
        worker_check_quota(ldm->block.worker);
    return done;
}
