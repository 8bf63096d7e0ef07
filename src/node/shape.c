#include "node/shape.h"

#include <errno.h>

#include "base/memory.h"
#include "blocks/ldm/ldm.h"
#include "blocks/main/durable.h"
#include "blocks/main/main_block.h"
#include "blocks/query/query.h"
#include "blocks/recv/recv.h"
#include "blocks/send/send.h"
#include "blocks/tc/tc.h"
#include "config/responsiveness.h"
#include "runtime/send_duty.h"

/* In the order in which a request meets them, which is the order of their turns on a thread. */
static const struct {
    struct block *(*create)(struct pipeline *pipeline, unsigned id, unsigned index);
    void (*destroy)(struct block *block);
} BLOCK_MAKERS[] = {
    [BLOCK_RECV] = {recv_create, recv_destroy}, [BLOCK_TC] = {tc_create, tc_destroy},
    [BLOCK_LDM] = {ldm_create, ldm_destroy},    [BLOCK_QUERY] = {query_create, query_destroy},
    [BLOCK_SEND] = {send_create, send_destroy},
};

static size_t batch_size(const struct shape *shape, const struct settings *settings)
{
    if (shape->layout.max_batch_size)
        return shape->layout.max_batch_size;
    return settings->max_batch_size ? settings->max_batch_size
                                    : responsiveness_flush_signals(shape->responsiveness);
}

static bool create_workers(struct pipeline *pipeline, struct shape *shape, struct failure *failure)
{
    struct crew *crew = &shape->crew;
    crew->workers = memory_need(shape->layout.thread_count * sizeof(struct worker *));
    for (size_t i = 0; i < shape->layout.thread_count; i++) {
        const struct thread_plan *plan = &shape->layout.threads[i];
        struct poller *poller = pipeline->outside.network->create_poller(pipeline->outside.network);
        if (!poller)
            return failure_set(failure, "can't make a poller for the thread %s: %s", plan->name,
                               strerror(errno));
        crew->workers[crew->worker_count++] = worker_create(crew, plan, poller);
        if (thread_plan_runs(plan, BLOCK_MAIN) &&
            !listener_watch(&main_block_of(pipeline->lasting.main)->listener, poller))
            return failure_set(failure, "can't watch the listening socket: %s", strerror(errno));
    }
    return true;
}

struct shape *shape_create(struct pipeline *pipeline, const char *layout_text, unsigned responsiveness,
                           struct failure *failure)
{
    struct shape *shape = memory_need_aligned(sizeof *shape);
    if (!layout_replan(&shape->layout, layout_text, &pipeline->config->layout, pipeline->settings,
                       &pipeline->config->machine, failure)) {
        free(shape);
        return NULL;
    }
    for (unsigned type = 0; type < COUNT_OF(BLOCK_MAKERS); type++) {
        shape->counts[type] = layout_count(&shape->layout, type);
        shape->blocks[type] = memory_need(shape->counts[type] * sizeof(struct block *));
    }
    shape->owners = memory_need(pipeline->store.partition_count * sizeof(struct block *));
    if (shape->counts[BLOCK_QUERY])
        shape->fences = memory_need_aligned(shape->counts[BLOCK_LDM] * sizeof *shape->fences);
    shape->connection_counts = memory_need(shape->counts[BLOCK_RECV] * sizeof *shape->connection_counts);
    shape->turns = memory_need(shape->counts[BLOCK_RECV] * sizeof *shape->turns);
    tickets_init(&shape->tickets, shape->blocks[BLOCK_LDM], shape->counts[BLOCK_LDM]);
    tickets_init(&shape->send_tickets, shape->blocks[BLOCK_SEND], shape->counts[BLOCK_SEND]);
    topics_init(&shape->topics, shape->counts[BLOCK_SEND]);
    shape->responsiveness = responsiveness;
    shape->send_signals = responsiveness_send_signals(responsiveness);
    shape->crew = (struct crew){.time = pipeline->outside.time,
                                .floating = shape->blocks[BLOCK_SEND],
                                .floating_count = shape->counts[BLOCK_SEND],
                                .flush_signals = batch_size(shape, pipeline->settings),
                                .background_per_mille = &pipeline->background_per_mille};
    if (create_workers(pipeline, shape, failure))
        return shape;
    shape_destroy(shape);
    return NULL;
}

void shape_destroy(struct shape *shape)
{
    for (size_t i = 0; i < shape->crew.worker_count; i++)
        worker_destroy(shape->crew.workers[i]);
    for (unsigned type = 0; type < COUNT_OF(BLOCK_MAKERS); type++)
        free(shape->blocks[type]);
    free(shape->crew.workers);
    free(shape->owners);
    free(shape->fences);
    free(shape->connection_counts);
    free(shape->turns);
    tickets_destroy(&shape->tickets);
    tickets_destroy(&shape->send_tickets);
    topics_destroy(&shape->topics);
    layout_free(&shape->layout);
    free(shape);
}

static void place_lasting(struct pipeline *pipeline, struct worker *worker, struct block *block)
{
    pthread_mutex_lock(&pipeline->lasting.placement_lock);
    worker_place(worker, block);
    pthread_mutex_unlock(&pipeline->lasting.placement_lock);
}

void shape_build_blocks(struct pipeline *pipeline)
{
    struct shape *shape = pipeline->shape;
    unsigned id = FIRST_SHAPE_BLOCK_ID, built[BLOCK_TYPE_COUNT] = {0};
    for (size_t i = 0; i < shape->crew.worker_count; i++) {
        struct worker *worker = shape->crew.workers[i];
        for (unsigned type = 0; type < COUNT_OF(BLOCK_MAKERS); type++) {
            if (!thread_plan_runs(worker->plan, type))
                continue;
            struct block *block = shape->blocks[type][built[type]] =
                BLOCK_MAKERS[type].create(pipeline, id++, built[type]);
            built[type]++;
            worker_place(worker, block);
            /* It may inherit bytes that are due. */
            if (type == BLOCK_SEND)
                send_duty_note(worker, block);
        }
        if (thread_plan_runs(worker->plan, BLOCK_MAIN))
            place_lasting(pipeline, worker, pipeline->lasting.main);
        if (thread_plan_runs(worker->plan, BLOCK_LOG))
            place_lasting(pipeline, worker, pipeline->lasting.log);
    }
    if (pipeline_is_durable(pipeline) && !layout_count(&shape->layout, BLOCK_LOG))
        place_lasting(pipeline, shape->blocks[BLOCK_LDM][0]->home, pipeline->lasting.log);
}

static void displace_lasting(struct block *block)
{
    block_disconnect(block, 1U << IO_BLOCK_ID | 1U << REP_BLOCK_ID);
    block->counters = (struct block_counters){0};
}

void shape_destroy_blocks(struct pipeline *pipeline)
{
    struct shape *shape = pipeline->shape;
    displace_lasting(pipeline->lasting.main);
    if (pipeline_is_durable(pipeline)) {
        displace_lasting(pipeline->lasting.log);
        for (unsigned i = 0; i < shape->counts[BLOCK_LDM]; i++)
            checkpointer_take_back(main_block_of(pipeline->lasting.main)->durable,
                                   &ldm_of(shape->blocks[BLOCK_LDM][i])->copier.jobs);
    }
    for (unsigned type = 0; type < COUNT_OF(BLOCK_MAKERS); type++) {
        for (unsigned i = 0; i < shape->counts[type]; i++)
            BLOCK_MAKERS[type].destroy(shape->blocks[type][i]);
    }
    for (size_t i = 0; i < shape->crew.worker_count; i++)
        pipeline->past.syscalls += counter_get(&shape->crew.workers[i]->counters.syscalls);
}
