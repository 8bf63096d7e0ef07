#include "runtime/block.h"

#include <limits.h>
#include <stdlib.h>

#include "base/memory.h"
#include "runtime/worker.h"

void block_init(struct block *block, const struct block_class *class, unsigned id, unsigned index)
{
    *block = (struct block){.class = class, .id = id, .index = index, .timer_ns = CLOCK_NEVER};
}

OFF_PATH struct edge *block_connect(struct block *block, struct block *to)
{
    if (to->id >= block->output_count) {
        size_t count = to->id + 1;
        block->outputs = memory_need_resize(block->outputs, count * sizeof(struct edge *));
        while (block->output_count < count)
            block->outputs[block->output_count++] = NULL;
    }
    struct edge *edge = block->outputs[to->id] = memory_need_aligned(sizeof *edge);
    channel_init(&edge->channel);
    edge->from = block;
    edge->to = to;
    edge->next_input = atomic_load(&to->inputs);
    while (!atomic_compare_exchange_weak(&to->inputs, &edge->next_input, edge)) {
    }
    return edge;
}

static bool is_among(unsigned ids, size_t id)
{
    return id < sizeof ids * CHAR_BIT && (ids >> id & 1U);
}

/* An edge belongs to its receiver, so a block frees its inputs and only forgets its outputs. */
void block_disconnect(struct block *block, unsigned kept)
{
    struct edge *kept_inputs = NULL;
    for (struct edge *edge = atomic_load(&block->inputs), *next; edge; edge = next) {
        next = edge->next_input;
        if (kept && is_among(kept, edge->from->id)) {
            edge->next_input = kept_inputs;
            kept_inputs = edge;
        } else {
            channel_destroy(&edge->channel);
            free(edge);
        }
    }
    atomic_store(&block->inputs, kept_inputs);
    block->next_turn = NULL;
    for (size_t id = 0; id < block->output_count; id++)
        if (!is_among(kept, id))
            block->outputs[id] = NULL;
}

void block_destroy(struct block *block)
{
    block_disconnect(block, 0);
    free(block->outputs);
}

void block_flush(struct block *block)
{
    if (block->class->before_flush)
        block->class->before_flush(block);
    if (!block->unflushed)
        return;
    for (struct edge *edge = block->unflushed; edge; edge = edge->next_unflushed) {
        channel_publish(&edge->channel);
        worker_notify(block->worker, edge->to, edge->is_loud);
        edge->is_unflushed = edge->is_loud = false;
    }
    block->unflushed = NULL;
    counter_add(&block->worker->counters.flushes, 1);
}

static size_t execute(struct edge *edge, const struct signal *signals, size_t count)
{
    struct block *block = edge->to;
    struct trace_entry *entry = trace_record(
        &block->worker->trace, (struct trace_entry){.at_ns = block->worker->now_ns,
                                                    .from_type = (uint8_t)edge->from->class->type,
                                                    .from_index = (uint16_t)edge->from->index,
                                                    .to_type = (uint8_t)block->class->type,
                                                    .to_index = (uint16_t)block->index,
                                                    .kind = signals->kind,
                                                    .detail = trace_detail_of(signals)});
    size_t done = block->class->execute(block, signals, count);
    require(done <= count);
    entry->count = likely(done) ? (uint32_t)done : TRACE_WAITS;
    if (likely(done))
        channel_consume(&edge->channel, done);
    else
        block->has_waiting_inputs = edge->is_waiting = true;
    return done;
}

static size_t drain(struct edge *edge, size_t limit, size_t *left)
{
    size_t done = 0;
    const struct signal *signals;
    for (size_t count; (count = channel_peek(&edge->channel, &signals)) > 0;) {
        if (done == limit || edge->is_waiting || edge->to->worker->is_overdue) {
            *left += count;
            break;
        }
        done += execute(edge, signals, MIN(count, limit - done));
    }
    return done;
}

static size_t drain_inputs(struct block *block, size_t limit)
{
    /* Pairs with the exchange in block_connect(). */
    struct edge *first = atomic_load(&block->inputs);
    if (!first)
        return 0;
    struct edge *start = block->next_turn ? block->next_turn : first;
    block->next_turn = start->next_input;

    size_t done = 0, left = 0;
    struct edge *edge = start;
    do {
        done += drain(edge, limit - done, &left);
        edge = edge->next_input ? edge->next_input : first;
    } while (edge != start);
    counter_set(&block->counters.queue_depth, done + left);
    return done;
}

void block_resume_inputs(struct block *block)
{
    for (struct edge *edge = atomic_load(&block->inputs); edge && block->has_waiting_inputs;
         edge = edge->next_input)
        edge->is_waiting = false;
    block->has_waiting_inputs = false;
}

void block_wake(struct block *block, struct block *to)
{
    atomic_store(&to->is_woken, true);
    worker_notify(block->worker, to, true);
}

void block_call(struct block *block)
{
    atomic_store(&block->is_woken, true);
    doorbell_ring(&block->home->doorbell, true);
}

size_t block_take_turn(struct block *block, size_t limit)
{
    struct worker *worker = block->worker;
    worker->is_overdue = false;
    if (unlikely(atomic_load_explicit(&block->is_woken, memory_order_relaxed)) &&
        atomic_exchange(&block->is_woken, false))
        block_resume_inputs(block);
    size_t done = drain_inputs(block, limit);
    if (unlikely(block->timer_ns <= worker->now_ns)) {
        block->timer_ns = CLOCK_NEVER;
        block->class->on_timer(block);
    }
    if (block->class->work)
        done += block->class->work(block, limit);

    /* Before the flush, so that a client who has its reply finds the request counted. */
    if (done) {
        counter_add(&block->counters.signals, done);
        counter_add(&block->counters.batches, 1);
        counter_add(&worker->counters.signals, done);
    }
    block_flush(block);
    return done;
}

bool block_has_input(struct block *block)
{
    const struct signal *signals;
    for (struct edge *edge = atomic_load(&block->inputs); edge; edge = edge->next_input)
        if (!edge->is_waiting && channel_peek(&edge->channel, &signals))
            return true;
    return atomic_load(&block->is_woken);
}
