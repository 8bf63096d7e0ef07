#include "leaks.h"

#include "blocks/ldm/ldm.h"
#include "blocks/recv/recv.h"
#include "store/heap.h"
#include "world.h"

#ifdef BATON_SANITIZED
size_t __sanitizer_get_current_allocated_bytes(void);

size_t leaks_heap_bytes(void)
{
    return __sanitizer_get_current_allocated_bytes();
}
#else
#include <jemalloc/jemalloc.h>

static uint64_t thread_figure(const char *name)
{
    uint64_t figure = 0;
    require(mallctl(name, &figure, &(size_t){sizeof figure}, NULL, 0) == 0);
    return figure;
}

size_t leaks_heap_bytes(void)
{
    return thread_figure("thread.allocated") - thread_figure("thread.deallocated");
}
#endif

/* jemalloc's arenas last as long as the process, and so do their hooks. */
static size_t bytes_kept_for_a_heap;

void leaks_calibrate(void)
{
    size_t bytes_before = leaks_heap_bytes();
    heap_create(HEAP_HUGE_PAGES);
    bytes_kept_for_a_heap = leaks_heap_bytes() - bytes_before;
}

void leaks_check_heap(size_t bytes_before, unsigned heap_count)
{
    size_t left = leaks_heap_bytes() - bytes_before - heap_count * bytes_kept_for_a_heap;
    if (left)
        world_fail("the node has stopped, and left %zd bytes on the heap", left);
}

static void expect_none(size_t amount, const char *what)
{
    if (amount)
        world_fail("the node is at rest, but has %s: %zd", what, amount);
}

/* Returns the size of its spare buffers. */
static size_t check_recv(const struct recv *recv)
{
    expect_none(RECV_CREDITS - recv->credits, "credits in flight");
    return recv->buffers.spare_count ? recv->buffers.spare_count * SLIST_FIRST(&recv->buffers.spare)->capacity
                                     : 0;
}

static void check_ldm(const struct ldm *ldm)
{
    expect_none(ldm->locks.table.count, "locks");
    expect_none(ldm->waits.count, "waiting requests");
    expect_none(ldm->kv_transaction_count, "transactions on kv");
    expect_none(ldm->pipeline->shape->tickets.last_numbers[ldm->block.index] - ldm->served_ticket,
                "tickets to serve");
    for (unsigned i = 0; i < ldm->partition_count; i++) {
        expect_none(ldm->partitions[i]->arena.retired.bytes, "retired bytes");
        expect_none(ldm->partitions[i]->watches.count, "watched keys");
        expect_none(ldm->partitions[i]->blocked_keys.count, "keys with blocked clients");
    }
}

void leaks_check_at_rest(const struct pipeline *pipeline)
{
    const struct shape *shape = pipeline->shape;
    size_t pooled_bytes = 0;
    for (unsigned i = 0; i < shape->counts[BLOCK_RECV]; i++)
        pooled_bytes += check_recv(recv_of(shape->blocks[BLOCK_RECV][i]));
    for (unsigned i = 0; i < shape->counts[BLOCK_LDM]; i++)
        check_ldm(ldm_of(shape->blocks[BLOCK_LDM][i]));
    expect_none(pipeline->admission.connection_count, "connections");
    expect_none(pipeline->admission.blocked_clients, "blocked clients");
    expect_none(pipeline->admission.open_transactions, "open transactions");
    expect_none(pipeline->admission.open_scans, "open scans");
    expect_none(pipeline->admission.obstacles, "obstacles");
    expect_none(pipeline->admission.transaction_holds, "holds on transactions");
    expect_none(pipeline->admission.write_holds, "holds on writers");
    expect_none(quota_used(&pipeline->buffers.input) - pooled_bytes, "bytes charged for requests");
    expect_none(quota_used(&pipeline->buffers.output), "bytes charged for replies");
    expect_none(pipeline->durability.space.claimed, "bytes claimed for redo");
}
