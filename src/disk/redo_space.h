/* The space that the disk has for redo, as every thread sees it. No call here waits.
 *
 * A change is made only after its redo has been *claimed*, out of space that io has already allocated. So a
 * full disk refuses a write, and never strands one. io allocates ahead. A claim that outruns it is *pending*,
 * and is tried again once io has allocated more.
 *
 * A full disk must still let an operator make space. So the end of the allocated space is kept in two
 * reserves, and a claim says what it is for:
 *
 *   head                                                                               end
 *    | claimed | for any change | for deletes, flushes and drops | for flushes and drops |
 *
 * A script can't wait once it runs, and nobody knows beforehand what it will log. So while one runs, other
 * writes also leave the *script reserve* alone. Here an EXEC counts as a script, if it may log more than its
 * arguments.
 */
#pragma once

#include <stdalign.h>

#include "base/counter.h"
#include "disk/disk.h"

/* Writes that add data; deletes; and flushes and drops. */
enum redo_use { REDO_FOR_DATA, REDO_FOR_FREEING, REDO_FOR_EMPTYING, REDO_USE_COUNT };

/* In place of an enum baton_status. */
enum { REDO_PENDING = -1 };

/* The most that so many epochs take on disk, if their records together have that size. A long epoch pays for
 * a header in each frame. Any epoch is padded to a whole block, and a segment's end may cut a frame short. */
static inline uint64_t redo_bytes_on_disk_max(uint64_t record_bytes, uint64_t epoch_count)
{
    return record_bytes + record_bytes / 256 + epoch_count * 2 * DISK_BLOCK_BYTES;
}

/* Why a node may not expire or evict rows just now. */
enum removal_hold { REMOVALS_NEED_A_PRIMARY = 1, REMOVALS_LACK_COPIES = 2 };

struct redo_space {
    size_t transaction_bytes_max;
    size_t emptying_bytes; /* the reserve for flushes and drops is this, and `dictionary_bytes` */
    atomic_uint removal_holds;

    /* io's. */
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t allocated; /* after the head of redo */
    struct counter head;                                  /* its position */
    struct counter used;                                  /* what a recovery would replay */
    struct counter size;                                  /* RedoLogSize, or less on a small disk */
    struct counter reserve;                               /* for deletes */
    struct counter data_bytes;                            /* about what a checkpoint would take */
    atomic_bool is_short;                     /* more data would leave no space for a checkpoint */
    atomic_bool is_stuck;                     /* redo needs to grow, and can't */
    atomic_bool has_lost_files;               /* a start would not find them, so nothing may be claimed */
    atomic_bool needs_rewrite;                /* and only a checkpoint can mend that */
    _Atomic uint64_t refused[REDO_USE_COUNT]; /* the least claim that found no space, or UINT64_MAX */

    /* main's. */
    atomic_bool has_no_checkpoints;  /* the last one failed, so RedoLogSize is all there is */
    struct counter dictionary_bytes; /* a drop logs nearly all of it */
    struct counter allowed;          /* past this much redo, writers wait for the checkpoint */

    alignas(CACHE_LINE_BYTES) _Atomic uint64_t claimed; /* and not yet written */
    _Atomic uint64_t logged;                            /* the part of that which is records by now */
    atomic_uint running_scripts;
    _Atomic uint64_t wanted[REDO_USE_COUNT]; /* the largest pending claim */
};

void redo_space_init(struct redo_space *space, uint64_t redo_log_size);

/* What a claim for that use must leave. */
uint64_t redo_space_reserved(const struct redo_space *space, enum redo_use use);
/* How much must be allocated for a further claim of that size. */
uint64_t redo_space_needed(const struct redo_space *space, uint64_t bytes, enum redo_use use);

bool redo_space_try_claim(struct redo_space *space, size_t bytes, enum redo_use use);
/* BATON_OK, the status of a refusal, or REDO_PENDING, after which the caller must call
 * durability_ask_for_space(). */
int redo_space_claim(struct redo_space *space, size_t bytes, enum redo_use use);

/* Sets the script reserve aside until redo_space_end_script(), if there is space for it and `known_bytes`.
 * Returns what redo_space_claim() does. */
int redo_space_begin_script(struct redo_space *space, size_t known_bytes);
bool redo_space_try_claim_for_script(struct redo_space *space, size_t bytes, enum redo_use use);
void redo_space_end_script(struct redo_space *space);

static inline void redo_space_release(struct redo_space *space, size_t bytes)
{
    if (bytes)
        atomic_fetch_sub(&space->claimed, bytes);
}

/* Records have come to be, or have been written. Whoever claimed for them releases that claim afterwards. */
void redo_space_add_records(struct redo_space *space, size_t bytes);
void redo_space_remove_records(struct redo_space *space, size_t bytes);

/* Each epoch is padded to whole blocks. So on a full disk, one may end only once all that has been claimed is
 * in it. For a moment at which no other is on its way. */
bool redo_space_allows_epoch_end(const struct redo_space *space);

static inline void redo_space_hold_removals(struct redo_space *space, enum removal_hold hold, bool holds)
{
    if (holds)
        atomic_fetch_or(&space->removal_holds, hold);
    else
        atomic_fetch_and(&space->removal_holds, ~(unsigned)hold);
}

static inline bool redo_space_allows_removals(const struct redo_space *space)
{
    return !atomic_load_explicit(&space->removal_holds, memory_order_relaxed);
}

static inline bool redo_space_is_full(const struct redo_space *space)
{
    return atomic_load_explicit(&space->is_short, memory_order_relaxed) ||
           atomic_load_explicit(&space->is_stuck, memory_order_relaxed);
}
