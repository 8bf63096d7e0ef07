/* What a node does to its directory as it joins or leaves a group. Each change is one new manifest, so a
 * crash leaves the old state or the new. One thread at a time. */
#pragma once

#include "disk/manifest.h"
#include "disk/stream.h"

/* All data of another node, in a file that doesn't count until it is installed. All zeros before it begins.
 */
struct rejoin_copy {
    struct stream_writer writer;
    struct catalog catalog;
    uint64_t epoch; /* the last that it holds */
    int64_t unix_ms;
};

/* These may run beside a storage. `id` must be random. */
bool rejoin_copy_write(struct rejoin_copy *copy, struct disk *disk, uint64_t id, struct bytes records,
                       struct failure *failure);
bool rejoin_copy_finish(struct rejoin_copy *copy, struct failure *failure);
/* With a disk, it removes the file too. */
void rejoin_copy_close(struct rejoin_copy *copy, struct disk *disk);

/* The rest need a directory that no storage has open. */

/* Makes a finished copy the directory's data, in place of what it had. */
bool rejoin_install(struct disk *disk, const struct rejoin_copy *copy, uint64_t cluster_id,
                    const struct manifest_term *terms, size_t term_count, struct failure *failure);
/* Drops the epochs and terms after those. It does nothing if the checkpoint may hold any of them. */
bool rejoin_cut(struct disk *disk, uint64_t term, uint64_t epoch, struct failure *failure);
/* Makes it a directory of no cluster, with a new disk id. `*was_member` says whether there was anything to
 * do. */
bool rejoin_leave(struct disk *disk, uint64_t seed, bool *was_member, struct failure *failure);
