#include "blocks/query/query.h"

#include "base/memory.h"
#include "commands/access.h"
#include "signals/outbox.h"
#include "signals/prefetch.h"
#include "signals/stopwatch.h"
#include "tables/table_fragment.h"

struct query {
    struct block block;
    struct pipeline *pipeline;
    struct outbox outbox;
    struct keyspace keyspace;
    struct stopwatch stopwatch;
    struct ticket_follower follower;
};

static struct query *query_of(struct block *block)
{
    return CONTAINER_OF(block, struct query, block);
}

static bool may_share(const struct access *access, const struct request *request)
{
    const struct fragment *fragment = access->cursor.fragment;
    return fragment->typed ? table_fragment_may_share(fragment, request->table, access->row)
                           : types_may_share(access->row);
}

/* A miss proves nothing, since the row may be moving in the index. An expired row must be deleted. And behind
 * a raised fence, the row may be part of a change that is not whole yet. */
static bool find_safely(struct query *query, struct access *access, const struct request *request)
{
    const struct pipeline *pipeline = query->pipeline;
    const struct write_fence *fence =
        &pipeline->shape->fences[pipeline_owner(pipeline, request->hash)->index];
    uint64_t fence_before = write_fence_before_read(fence);
    struct key_name name = request_key_name(request);
    return access_peek(access, &query->keyspace, &name) && access->row && may_share(access, request) &&
           !access_finds_expired(access) && write_fence_stayed_down(fence, fence_before);
}

static void serve(struct query *query, const struct request *request)
{
    struct key_classes *forwarded_keys = &request->connection->querying.forwarded_keys;
    if (request->flags & REQUEST_STARTS_BURST)
        *forwarded_keys = (struct key_classes){0};
    unsigned class = burst_class_of(request);
    struct access access;
    if (key_classes_has(forwarded_keys, class) || !burst_may_go_to_query(request) ||
        connection_is_dropped(request->connection) || !find_safely(query, &access, request)) {
        key_classes_add(forwarded_keys, class);
        struct request *forwarded = block_post(&query->block, pipeline_owner(query->pipeline, request->hash));
        *forwarded = *request;
        return;
    }

    struct call call = request_call(request);
    access_note_use(&access, call.command);
    int status = call.command->run(&access, &call, outbox_begin(&query->outbox, request));
    outbox_end(&query->outbox, request, status, access_awaited_epoch(&access));
    counter_add(&query->keyspace.tally->operations, 1);
    counter_add(&query->keyspace.tally->query_reads, 1);
    bool is_heavy = (request->value_length | query->outbox.last_length) >= HEAVY_BYTES;
    if (unlikely(is_heavy || stopwatch_is_due(&query->stopwatch)))
        stopwatch_count_key_request(&query->stopwatch, request, is_heavy);
}

HOT_LOOP static size_t query_execute(struct block *block, const struct signal *signals, size_t count)
{
    struct query *query = query_of(block);
    const struct request *requests = (const struct request *)signals;
    require(signals->kind == SIGNAL_KEY_REQUEST);
    tickets_follow(&query->follower, &query->pipeline->shape->tickets, block);
    pipeline_refresh_keyspace(query->pipeline, &query->keyspace);
    stopwatch_start(&query->stopwatch, block->worker, count);
    struct prefetcher prefetcher = prefetcher_start(query->pipeline, requests, count);
    size_t done = 0;
    while (done < count && !block->worker->is_overdue) {
        prefetcher_advance(&prefetcher, done);
        serve(query, &requests[done++]);
    }
    return done;
}

static void query_before_flush(struct block *block)
{
    outbox_seal(&query_of(block)->outbox);
}

struct block *query_create(struct pipeline *pipeline, unsigned id, unsigned index)
{
    static const struct block_class class = {
        .type = BLOCK_QUERY, .execute = query_execute, .before_flush = query_before_flush};
    struct query *query = memory_need_aligned(sizeof *query);
    block_init(&query->block, &class, id, index);
    query->pipeline = pipeline;
    query->keyspace = pipeline_keyspace(pipeline, &query->block, NULL, NULL);
    query->stopwatch = (struct stopwatch){pipeline, .tally = query->keyspace.tally};
    ticket_follower_init(&query->follower, &pipeline->shape->tickets);
    outbox_init(&query->outbox, &query->block, &pipeline->tallies);
    return &query->block;
}

void query_destroy(struct block *block)
{
    ticket_follower_destroy(&query_of(block)->follower);
    block_destroy(block);
    free(query_of(block));
}
