/* One run of `baton copy`: its two sides, and what has been done so far. */
#pragma once

#include "common/terminal.h"
#include "copy/named_keys.h"
#include "copy/reader.h"
#include "copy/share.h"
#include "copy/subscription.h"
#include "copy/writer.h"

struct migration {
    struct peer from, to;
    struct share from_share, to_share; /* at the start */
    struct transport_options transport;
    struct interrupts interrupts;
    struct halt halt;
    struct writer writer;
    bool keeps_other_keys; /* of TO's, which FROM lacks */
    bool has_written, was_interrupted;

    /* While it follows */
    struct subscription *subscription;
    struct key_set streams; /* those with groups, each with the digest of its facts when it was copied */
    bool has_untracked_streams;

    uint64_t copied_keys, copied_changes, compared_keys;
    struct named_keys left_out, differences;

    struct progress progress;
    const char *activity; /* NULL while it follows */
    uint64_t keys_done, keys_due, bytes_before;
    uint64_t evictions_checked_ns;
};

static inline bool migration_is_halted(const struct migration *migration)
{
    return migration->halt.status != EXIT_OK;
}

/* Call it between any two round trips. It draws the progress, takes in events and interruptions, and returns
 * whether to go on. */
bool migration_goes_on(struct migration *migration);
void migration_begin(struct migration *migration, const char *activity, uint64_t keys_due);
struct reader migration_reader(struct migration *migration, struct peer *peer, struct sink *sink);

/* The number at `side` of the database that has `number` at the other side. */
int64_t migration_database_at(const struct peer *side, int64_t number);
/* Selects FROM's database and its counterpart. If TO has none, that becomes one of `named`. */
bool migration_select(struct migration *migration, int64_t database, struct named_keys *named);

void migration_report(struct migration *migration, struct named_keys *named, int64_t database,
                      struct bytes name, const char *reason);
