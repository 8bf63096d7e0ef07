/* What clients did since the last audit, when, and what they were told. One history covers all keys. */
#pragma once

#include <sys/queue.h>

#include "model.h"

enum { CONNECTIONS_MAX = 1024 };

enum entry_trait {
    /* A native transaction: it can't have happened if one of its writes fails. */
    ENTRY_IS_TRANSACTION = 1 << 0,
    /* It shows what a step met, but changes nothing: the step's transaction does that, if it commits. */
    ENTRY_IS_GLIMPSE = 1 << 1,
    /* A row of a scan, which doesn't wait for a commit that others have seen the start of. */
    ENTRY_IS_SCANNED = 1 << 2,
    /* It reads every key, and what it finds is where the next history starts. */
    ENTRY_IS_AUDIT = 1 << 3,
    /* It keeps its place among the entries of its connection that share a key with it... */
    ENTRY_KEEPS_KEY_ORDER = 1 << 4,
    /* ...and among all that have this trait, while the node has one ldm, or if either is on several keys. */
    ENTRY_IS_COMMAND = 1 << 5,
    /* One of a pipeline that names each key once. These hardly tangle a history, however many they are. */
    ENTRY_IS_BULK = 1 << 6,
    /* Any of its writes may be refused, while the others take effect. */
    ENTRY_IS_SCRIPT = 1 << 7,
    /* Whether or not it was answered, a push has shown that it ran. */
    ENTRY_IS_PROVEN = 1 << 8,
};

/* Something that must take effect at one instant between its call and its end, or else not at all. */
struct entry {
    STAILQ_ENTRY(entry) link;
    unsigned connection, traits; /* connections count from 1 */
    struct step **steps;
    unsigned step_count;

    enum entry_fate { ENTRY_OPEN, ENTRY_DONE, ENTRY_VOID, ENTRY_UNKNOWN } fate;
    uint64_t called, ended; /* moments */
    int64_t called_ms, ended_ms;
    uint64_t had_one_ldm_since; /* the moment from which, up to its end, the node had only one */
};

STAILQ_HEAD(entries, entry);

/* It is called now. */
struct entry *history_add(unsigned connection, unsigned traits);
void history_add_step(struct entry *entry, struct step *step);
/* It ends now. It may be NULL. */
void history_end(struct entry *entry, enum entry_fate fate);
/* Adds what a scan that was called at that moment has found out about one key. It ends now. */
struct entry *history_add_scanned(struct step *step, uint64_t moment, int64_t called_ms);

/* For one that has ended. If it got no reply, it has run all the same. */
void history_prove(struct entry *entry);
/* Those since the last check, in the order in which they were sent. */
struct entries *history_entries(void);

/* How many ways there are to have run a first part of each connection's open entries. The search's work grows
 * with this, so the clients keep it within a bound. */
double history_tangle(void);
unsigned history_open_bulk_count(void);

/* Fails the run unless some order of the entries explains them all. Then begins the next history, from what
 * the audit found, or else from the same start. */
void history_check(void);
const struct cell *history_start_of(unsigned key);
