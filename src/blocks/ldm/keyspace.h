/* A lock on all of an ldm's keys at once, for the plans that count, list or empty them. A plan takes it
 * before its key locks, and on one ldm after the other, so it can't deadlock with other plans. On that ldm's
 * thread. */
#pragma once

#include "blocks/plan.h"

struct ldm;
struct plan_share;

struct keyspace {
    size_t holders[KEYSPACE_USE_COUNT];
    size_t waiters[KEYSPACE_USE_COUNT];
    TAILQ_HEAD(, plan_share) waiting;
    bool has_changed;
};

/* Whether a newcomer may have it now, passing only waiters that it doesn't conflict with. */
bool keyspace_allows(const struct keyspace *keyspace, enum keyspace_use use);
void keyspace_take(struct keyspace *keyspace, enum keyspace_use use);
void keyspace_release(struct keyspace *keyspace, enum keyspace_use use);

void keyspace_wait(struct keyspace *keyspace, struct plan_share *share);
void keyspace_stop_waiting(struct keyspace *keyspace, struct plan_share *share);

/* Lets one waiting share go on, or else the connections that were held up. False if nothing has changed. */
bool keyspace_resume_next(struct ldm *ldm);
