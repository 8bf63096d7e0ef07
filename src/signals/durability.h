/* What the blocks of a durable node share: where the epochs stand, and the disk's space for redo. Any thread.
 */
#pragma once

#include <pthread.h>

#include "disk/redo.h"
#include "runtime/block.h"

/* On a node that writes, the log block moves these on. On a backup node main does, as it applies epochs. */
struct epochs {
    /* New changes go into this one. Each ldm follows when it serves the ticket that ends the one before. */
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t open;
    _Atomic uint64_t on_disk;    /* `open` - 1, or - 2 while one is on its way. In a group, on all disks */
    _Atomic uint64_t released;   /* replies up to this one may be sent: `on_disk`, unless none has to wait */
    atomic_bool is_next_awaited; /* main wants to hear when `on_disk` next moves */
    atomic_bool is_shut;         /* log closes none, since the node does not lead its group */
    _Atomic uint64_t written;    /* io's: the last that it has synced */

    /* *Leading parts* are records of the open epoch that stand before those which the ldms seal: a
     * dictionary, the group's slots, or the redo of an ldm that a reshape has ended. The lock is for them and
     * for moving `open`, and is never held for long. */
    alignas(CACHE_LINE_BYTES) pthread_mutex_t lock;
    struct redo_parts leading_parts;

    alignas(CACHE_LINE_BYTES) _Atomic uint64_t last_order; /* see redo_log_order() */
};

struct durable_state {
    struct epochs epochs;
    struct redo_space space;
    size_t backlog_bytes_max;
    struct counter checkpoint_unix_ms; /* main's: when the last one ended, or else the node started */
    struct counter watched_from;       /* main's: the oldest position of redo that a watch needs */
    struct counter fed_from;           /* rep's: the same for the nodes that are catching up */
    atomic_bool is_checkpointing;
    _Atomic uint64_t large_epoch; /* the last that an ldm has asked log to end at once, for its size */
    atomic_bool is_space_wanted;  /* the log block has been told of a pending claim, and io has yet to look */
};

void durability_init(struct durable_state *durability, uint64_t redo_log_size);
void durability_destroy(struct durable_state *durability);

/* Takes over the part, and returns the epoch that it is in. */
uint64_t epochs_add_leading_part(struct epochs *epochs, struct redo_part *part);

/* Takes over records that no ldm has written, and logs them as a leading part. Returns their epoch. */
uint64_t durability_log_records(struct durable_state *durability, struct buffer records);
/* The same for the record that says which slots the group owns. */
uint64_t durability_log_slots(struct durable_state *durability, const struct owned_slots *owned);

/* After REDO_PENDING. Each tc, each ldm and main get SPACE_ALLOCATED when it is worth trying again. */
void durability_ask_for_space(struct durable_state *durability, struct block *from, struct block *log);

/* Whether new writes should wait, since the disk or a checkpoint is too far behind those before them. */
bool durability_holds_writers(const struct durable_state *durability);
/* Whether more redo is claimed, and not yet written, than should wait in memory. */
bool durability_has_backlog(const struct durable_state *durability);
