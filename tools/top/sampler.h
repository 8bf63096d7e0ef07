/* Reads a node's stats again and again, and connects anew whenever it is lost. One thread.
 *
 * It blocks only to connect, for at most a second, so that the screen stays alive while a node does not
 * answer. */
#pragma once

#include "common/target.h"

#include <poll.h>

struct sampler {
    struct target target;
    struct password password; /* kept, since its file may be a pipe */
    uint64_t interval_ns;
    baton_connection *connection; /* NULL while the node is away */
    uint64_t due_ns;              /* of the next question, or attempt to connect */
    uint64_t asked_ns;

    json_t *stats;          /* the latest, or NULL */
    json_t *activity;       /* since the reading before that, or NULL */
    uint64_t readings;      /* how many have given an activity */
    struct failure trouble; /* "" while the node answers */
};

/* Returns an exit status: a node that is not there at the start is an error. */
int sampler_open(struct sampler *sampler, const struct target *target, double interval_seconds);
void sampler_close(struct sampler *sampler);

/* Does what is due, and returns the milliseconds until it must be called again, unless `*wait_for` is ready.
 */
int sampler_step(struct sampler *sampler, struct pollfd *wait_for);
