/* What all parts of a simulated run share: chance, time, memory and the verdict. Each run has a process of
 * its own, so there is one world, and nothing needs to be freed. */
#pragma once

#include "base/bytes.h"
#include "base/clock.h"

/* X(name, text): what a run counts, to show that it reached the cases that it is meant to reach. Those of
 * shards come last. */
#define TALLIES(X)                                                        \
    X(CHECKED, "operations checked")                                      \
    X(COMMITS, "transactions committed")                                  \
    X(EXECS, "EXECs run")                                                 \
    X(DEEP_PIPELINES, "deep pipelines to several ldms")                   \
    X(SELECTS_IN_EXECS, "SELECTs run by an EXEC")                         \
    X(WATCHES_BROKEN, "EXECs stopped by WATCH")                           \
    X(SCRIPTS, "scripts run")                                             \
    X(WOKEN, "blocked clients served")                                    \
    X(BLOCK_TIMEOUTS, "blocked clients timed out")                        \
    X(CARRIED_WAITS, "blocked clients carried by a reshape")              \
    X(MESSAGES, "messages heard")                                         \
    X(EVENTS, "keyspace events heard")                                    \
    X(PROVEN, "unanswered writes that a push proved")                     \
    X(CRASHES_AT_EXPIRIES, "crashes right after an expiry showed")        \
    X(COMPACTED_BYTES, "bytes moved by compaction")                       \
    X(LOCK_TIMEOUTS, "lock timeouts")                                     \
    X(QUERY_READS, "reads by query threads")                              \
    X(SCANNED_ROWS, "rows scanned")                                       \
    X(SCHEMA_CHANGES, "schema changes")                                   \
    X(LOOKUPS, "rows found by a unique index")                            \
    X(DUPLICATES, "duplicates refused")                                   \
    X(DROPS_UNDER_COMMITS, "drops under a commit")                        \
    X(RESHAPES, "reshapes")                                               \
    X(CARRIED_SCANS, "scans carried by a reshape")                        \
    X(CHECKPOINTS, "checkpoints")                                         \
    X(PREEMPTIONS, "threads stopped in mid-round")                        \
    X(VANISHED, "clients that vanished")                                  \
    X(FULL_SOCKETS, "full sockets")                                       \
    X(FAILED_ALLOCATIONS, "failed allocations")                           \
    X(MEMORY_REFUSALS, "refusals for memory")                             \
    X(DISK_REFUSALS, "refusals for a full disk")                          \
    X(DISK_ERRORS, "disk errors")                                         \
    X(CRASHES, "crashes")                                                 \
    X(RECOVERY_CRASHES, "crashes during recovery")                        \
    X(TORN_WRITES, "torn writes")                                         \
    X(GROUP_CHECKED, "groups: replies checked")                           \
    X(GROUP_BACKUP_READS, "groups: reads from backups")                   \
    X(GROUP_TERMS, "groups: new terms")                                   \
    X(GROUP_SWITCHOVERS, "groups: switchovers")                           \
    X(GROUP_LATE_SWAPS, "groups: swaps that landed late")                 \
    X(GROUP_DEPOSED, "groups: primaries deposed")                         \
    X(GROUP_CUTS, "groups: logs cut back")                                \
    X(GROUP_COPIES, "groups: whole copies")                               \
    X(GROUP_LOST_DISKS, "groups: lost disks")                             \
    X(CLEAN_STOPS, "clean stops checked for leaks")                       \
    X(SHARD_FLIPS, "shards: moves that flipped")                          \
    X(SHARD_ABORTS, "shards: moves called off")                           \
    X(SHARD_LATE_FLIPS, "shards: flips that landed late")                 \
    X(SHARD_FENCED_FLIPS, "shards: flips stopped by a changed record")    \
    X(SHARD_TERMS_IN_MOVES, "shards: new terms during a move")            \
    X(SHARD_FROZEN_MISHAPS, "shards: mishaps while frozen")               \
    X(SHARD_THAWS, "shards: freezes given up for a transaction")          \
    X(SHARD_FLUSHES_IN_MOVES, "shards: flushes during a move")            \
    X(SHARD_CHECKPOINTS_IN_MOVES, "shards: checkpoints with hidden keys") \
    X(SHARD_SPLIT_COPIES, "shards: writes to a collection in mid-copy")   \
    X(SHARD_REDIRECTIONS, "shards: clients sent on")                      \
    X(SHARD_MOVED_WAITS, "shards: blocked clients sent on")               \
    X(SHARD_COLLECTIONS, "shards: collections checked")                   \
    X(SHARD_BACKUP_READS, "shards: reads from backups")                   \
    X(SHARD_COMMITS, "shards: native commits")                            \
    X(SHARD_EXTENSIONS, "shards: deadlines extended in a move")           \
    X(SHARD_LISTINGS, "shards: listings beside hidden keys")              \
    X(SHARD_MESSAGES, "shards: messages from other groups")

enum world_tally {
#define TALLY_ENUMERATOR(name, text) TALLY_##name,
    TALLIES(TALLY_ENUMERATOR)
#undef TALLY_ENUMERATOR
        TALLY_COUNT
};

/* In memory that the parent process reads. */
struct run_report {
    uint64_t fingerprint; /* of all that the node sent and wrote, and when */
    bool has_unchecked_history;
    uint64_t tallies[TALLY_COUNT];
};

void world_begin(uint64_t seed, bool is_narrated, struct run_report *report);

uint64_t world_below(uint64_t limit);
uint64_t world_between(uint64_t least, uint64_t most);
/* Up to `most`, with each order of magnitude as likely as the next. */
uint64_t world_scale(uint64_t most);
/* Never, if `odds` is 0. */
bool world_one_in(uint64_t odds);
#define WORLD_PICK(array) ((array)[world_below(COUNT_OF(array))])

uint64_t world_now_ns(void);
int64_t world_unix_ms(void);
void world_pass_time(uint64_t ns);
/* Each call gives a higher number than the last, so these put events in order. */
uint64_t world_moment(void);

/* Zeroed. It is not from the heap, so all of that is the node's, and what is left there is a leak. */
void *world_allocate(size_t size);

void world_count(enum world_tally tally, uint64_t amount);
/* The search gave up on a history, which is neither a pass nor a failure. */
void world_note_unchecked(void);
void world_fingerprint(struct bytes bytes);

/* Printed only when a single seed is replayed. */
__attribute__((format(printf, 1, 2))) void world_narrate(const char *format, ...);
bool world_is_narrated(void);
/* The node has broken a promise. Ends the process. */
_Noreturn __attribute__((format(printf, 1, 2))) void world_fail(const char *format, ...);
