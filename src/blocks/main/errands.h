/* An *errand* is a request that main hands to the supervisor, since all threads must stand still for it: a
 * reshape, or CONFIG SET. They run one at a time. On main's thread. */
#pragma once

#include <sys/queue.h>

#include "signals/outbox.h"
#include "signals/pipeline.h"

struct errands {
    struct pipeline *pipeline;
    struct outbox *outbox;       /* main's */
    STAILQ_HEAD(, errand) queue; /* the first is under way */
    bool has_reshape;

    /* The supervisor writes the two after this one, and then sets it. */
    atomic_bool has_ended;
    int status;
    char *answer;
};

void errands_init(struct errands *errands, struct pipeline *pipeline, struct outbox *outbox);
void errands_destroy(struct errands *errands);

void errands_on_request(struct errands *errands, const struct request *request);
void errands_on_timer(struct errands *errands);

/* Any thread. Takes over `answer`: a reshape's JSON, or the reason for a failure. */
void errands_finish(struct errands *errands, int status, char *answer);
