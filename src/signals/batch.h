/* Tasks that need several ldms, with the plain requests that stand between them on their connections. A batch
 * has one ticket (tickets.h), and each of its *participants* takes it in one of two ways:
 *
 *   side by side   Each runs the steps on its own keys, and goes on. The last to finish puts the replies
 *                  together. This is for commands of independent parts if nothing can make a part wait.
 *   on loan        Each lends its partitions, with their locks and redo, and stands still. The last to come
 *                  runs the whole batch, and gives them back.
 *
 * Whoever is last frees it. */
#pragma once

#include "signals/task.h"

/* A whole request, or one part of a task. */
struct batch_step {
    const struct request *request;
    const struct listed_key *key; /* NULL for a whole request */
    /* A part's outcome. Its reply is in the participant's output, after those of the parts before it. */
    uint32_t length;
    bool is_lost;
    uint64_t epoch;
};

struct participant {
    alignas(CACHE_LINE_BYTES) struct block *ldm;
    struct batch_step *steps; /* side by side */
    size_t step_count;
    size_t memory_bytes; /* of DataMemory, set aside for its parts until they run */
    uint64_t parts_ns;   /* that its steps took */
    struct buffer output;
    size_t charged_bytes; /* of that, to the output buffers */
    /* For putting the replies together. */
    size_t next_step, next_byte;
};

struct batch {
    bool is_on_loan;
    bool raises_fences;
    int64_t now_ms; /* side by side: one moment for all */
    struct request *requests;
    size_t request_count;
    struct batch_step *steps;
    unsigned participant_count;
    alignas(CACHE_LINE_BYTES) atomic_uint awaited_count;
    struct participant participants[]; /* by the ldms' indexes */
};

struct batch_signal {
    uint8_t kind;
    uint64_t ticket;
    struct batch *batch;
    struct participant *participant;
};

TICKET_LAYOUT(struct batch_signal);

/* Makes a batch of copies of the requests, and posts it with a ticket. */
void batch_post(struct block *from, struct ticket_follower *follower, struct pipeline *pipeline,
                const struct request *requests, size_t count);
/* The same for a task that has waited or blocked, or is unfinished. */
void batch_post_retry(struct block *from, struct pipeline *pipeline, struct task *task);

bool batch_has_participant(const struct batch *batch, const struct block *ldm);
void batch_destroy(struct batch *batch);
