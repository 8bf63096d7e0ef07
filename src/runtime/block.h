/* A block is a state machine that takes signals and posts signals. It doesn't know which thread runs it, and
 * it touches no other block's state unless that is lent to it. One thread at a time runs it: its `worker`.
 *
 * What a block posts stays unseen until its turn ends. Then a *flush* publishes it, and wakes the receivers'
 * threads. A *quiet* signal wakes nobody, and is read whenever its receiver next runs; all others are *loud*.
 *
 * Most blocks always run on one worker, their `home`. A send block *floats*: see send_duty.h. */
#pragma once

#include "base/clock.h"
#include "base/counter.h"
#include "config/layout.h"
#include "runtime/channel.h"

struct block;
struct worker;

/* All but `execute` may be NULL. */
struct block_class {
    enum block_type type;
    /* Handles the first signal and as many more as it likes, and returns how many. With 0, the first must
     * wait, and so does the rest of its channel, until block_resume_inputs() or block_wake(). */
    size_t (*execute)(struct block *block, const struct signal *signals, size_t count);
    /* Work that no signal brings, worth at most `limit` signals. Runs each round; returns how much it did. */
    size_t (*work)(struct block *block, size_t limit);
    /* Runs once the time is past what block_set_timer() asked for. */
    void (*on_timer)(struct block *block);
    /* One slice, of tens of microseconds, while `has_background` is set. False if there was nothing to do. */
    bool (*background)(struct block *block);
    /* Runs before the block's signals are published. */
    void (*before_flush)(struct block *block);
    /* Only for a block that floats between threads: see send_duty.h. Writes the sockets if that is due, and
     * returns the time by which it must be called again, or CLOCK_NEVER. */
    uint64_t (*transmit)(struct block *block, bool is_idle);
};

/* The channel from one block to another. It is made when the first signal is posted. */
struct edge {
    struct channel channel;
    alignas(CACHE_LINE_BYTES) struct block *from;
    struct block *to;
    struct edge *next_input;
    alignas(CACHE_LINE_BYTES) struct edge *next_unflushed;
    bool is_unflushed;
    bool is_loud;                              /* a loud signal was posted since the last flush */
    alignas(CACHE_LINE_BYTES) bool is_waiting; /* the receiver has made its first signal wait */
};

struct block_counters {
    struct counter signals;
    struct counter batches;
    struct counter busy_ns;     /* sampled */
    struct counter queue_depth; /* signals that waited at its last turn */
};

struct block {
    /* What other threads read. */
    const struct block_class *class;
    unsigned id;    /* unique in the node */
    unsigned index; /* among the blocks of its type */
    struct worker *home;
    _Atomic(struct edge *) inputs;
    atomic_bool is_woken;

    /* For a floating block. */
    alignas(CACHE_LINE_BYTES) atomic_bool is_pending;
    atomic_bool is_taken;

    alignas(CACHE_LINE_BYTES) struct worker *worker;
    struct edge **outputs; /* by the receiver's id */
    size_t output_count;
    struct edge *unflushed;
    struct edge *next_turn; /* the input to start with, so that each is first in turn */
    uint64_t timer_ns;
    bool has_waiting_inputs;
    bool has_background;
    bool awaits_quiet; /* even a quiet signal must wake its thread */
    struct block_counters counters;
};

void block_init(struct block *block, const struct block_class *class, unsigned id, unsigned index);
/* Frees the edges to and from all blocks but those `kept`, which has a bit for each id. Their threads must
 * stand still, and the blocks at the other ends must be disconnected too. */
void block_disconnect(struct block *block, unsigned kept);
void block_destroy(struct block *block);

struct edge *block_connect(struct block *block, struct block *to);

/* The way to `to`, noted for the next flush. */
static inline struct edge *block_edge(struct block *block, struct block *to)
{
    struct edge *edge = to->id < block->output_count ? block->outputs[to->id] : NULL;
    if (unlikely(!edge))
        edge = block_connect(block, to);
    if (unlikely(!edge->is_unflushed)) {
        edge->is_unflushed = true;
        edge->next_unflushed = block->unflushed;
        block->unflushed = edge;
    }
    return edge;
}

/* A slot for the caller to fill, all of it, before the next flush. */
static inline void *block_post(struct block *block, struct block *to)
{
    struct edge *edge = block_edge(block, to);
    edge->is_loud = true;
    return channel_push(&edge->channel);
}

/* Passes on signals as they are. */
static inline void block_forward(struct block *block, struct block *to, const void *signals, size_t count)
{
    struct edge *edge = block_edge(block, to);
    edge->is_loud = true;
    channel_push_all(&edge->channel, signals, count);
}

/* block_post() for a signal that is not worth a wake-up. */
static inline void *block_post_quietly(struct block *block, struct block *to)
{
    return channel_push(&block_edge(block, to)->channel);
}

/* Publishes what the block has posted, and wakes the receivers. The worker does that after each turn. */
void block_flush(struct block *block);

/* Runs up to `limit` signals and the block's own work, flushes, and returns how much ran. */
size_t block_take_turn(struct block *block, size_t limit);
bool block_has_input(struct block *block);
/* Offers the block the signals again that it has made wait. */
void block_resume_inputs(struct block *block);
/* Gives `to` a turn, with its inputs resumed: for news that must pass the signals that wait. */
void block_wake(struct block *block, struct block *to);

/* block_wake() for a caller that is no block. `block` must be one that a reshape leaves on its thread. */
void block_call(struct block *block);

/* There is one timer: the earliest request wins, and on_timer() asks again for what is still to come. */
static inline void block_set_timer(struct block *block, uint64_t at_ns)
{
    block->timer_ns = MIN(block->timer_ns, at_ns);
}
