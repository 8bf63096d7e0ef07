#include "disk/known_files.h"

/* A call that fails for another reason proves nothing, here and below. */
static bool note(struct disk *disk, const char *name, uint64_t *identity, struct failure *failure)
{
    *identity = 0;
    return disk_identify(disk, name, identity, failure) || !disk->lacks_file;
}

bool known_files_note_segments(struct known_files *known, struct disk *disk, const struct manifest *manifest,
                               struct failure *failure)
{
    for (size_t i = 0; i < manifest->segment_count; i++)
        if (!note(disk, manifest_segment_name(manifest->segments[i].file).text, &known->segments[i], failure))
            return false;
    return true;
}

bool known_files_note_all(struct known_files *known, struct disk *disk, const struct manifest *manifest,
                          struct failure *failure)
{
    return note(disk, MANIFEST_NAME, &known->manifest, failure) &&
           (!manifest->checkpoint_file || note(disk, manifest_checkpoint_name(manifest->checkpoint_file).text,
                                               &known->checkpoint, failure)) &&
           known_files_note_segments(known, disk, manifest, failure);
}

static bool is_unchanged(struct disk *disk, const char *name, uint64_t noted, struct failure *failure)
{
    uint64_t found;
    if (!note(disk, name, &found, failure))
        return disk_reject(disk, name, "it was removed", failure);
    return !found || !noted || found == noted ||
           disk_reject(disk, name, "it was replaced, or its size has changed", failure);
}

bool known_files_check_segments(const struct known_files *known, struct disk *disk,
                                const struct manifest *manifest, struct failure *failure)
{
    for (size_t i = 0; i < manifest->segment_count; i++)
        if (!is_unchanged(disk, manifest_segment_name(manifest->segments[i].file).text, known->segments[i],
                          failure))
            return false;
    return true;
}

bool known_files_check_all(const struct known_files *known, struct disk *disk,
                           const struct manifest *manifest, struct failure *failure)
{
    return is_unchanged(disk, MANIFEST_NAME, known->manifest, failure) &&
           (!manifest->checkpoint_file ||
            is_unchanged(disk, manifest_checkpoint_name(manifest->checkpoint_file).text, known->checkpoint,
                         failure)) &&
           known_files_check_segments(known, disk, manifest, failure);
}

bool known_files_check_manifest(const struct known_files *known, struct disk *disk, struct failure *failure)
{
    return is_unchanged(disk, MANIFEST_NAME, known->manifest, failure) || disk->lacks_file ||
           disk_reject(disk, MANIFEST_NAME,
                       "this node did not write it, so it may name other data; move that away", failure);
}
