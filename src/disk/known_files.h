/* Notes the identities of the files that a manifest names, and later checks that they are still those. An
 * open file takes writes and syncs long after somebody has removed it, so nothing else would tell. One thread
 * at a time. */
#pragma once

#include "disk/manifest.h"

/* See `identify` in disk.h. 0 stands for one that could not be had. */
struct known_files {
    uint64_t manifest;
    uint64_t checkpoint;
    uint64_t segments[MANIFEST_SEGMENTS_MAX];
};

/* Both are false if a file is gone, and `failure` then names it. */
bool known_files_note_segments(struct known_files *known, struct disk *disk, const struct manifest *manifest,
                               struct failure *failure);
bool known_files_note_all(struct known_files *known, struct disk *disk, const struct manifest *manifest,
                          struct failure *failure);

/* Both are false if a file is gone or is another, and `failure` then names it. */
bool known_files_check_segments(const struct known_files *known, struct disk *disk,
                                const struct manifest *manifest, struct failure *failure);
bool known_files_check_all(const struct known_files *known, struct disk *disk,
                           const struct manifest *manifest, struct failure *failure);

/* False if there is a manifest that the node did not write. The data that it names is not the node's to
 * overwrite. */
bool known_files_check_manifest(const struct known_files *known, struct disk *disk, struct failure *failure);
