/* A request on one key, from its arrival to its reply. On the runner's thread. */
#pragma once

#include "blocks/ldm/ldm.h"

/* For a run of requests whose keys are this ldm's. Returns how many it took before its time was up. */
size_t key_requests_serve(struct ldm *ldm, const struct request *requests, size_t count);
/* For one request of a batch. */
void key_requests_admit(struct ldm *runner, struct ldm *owner, const struct request *request);

/* The same for the steps of index jobs that tc has sent. */
size_t key_requests_serve_steps(struct ldm *ldm, const struct request *steps, size_t count);
/* For the first step of a job that begins in this ldm. */
void key_requests_start_step(struct ldm *ldm, const struct request *step);

/* For a waiter that wait_queue_next() gave. */
void key_requests_resume(struct ldm *ldm, struct waiter *waiter);
