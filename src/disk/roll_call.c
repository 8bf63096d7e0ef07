#include "disk/roll_call.h"

/* A call that fails for another reason proves nothing, here and below. */
static bool note(struct disk *disk, const char *name, uint64_t *identity, struct failure *failure)
{
    *identity = 0;
    return disk_identify(disk, name, identity, failure) || !disk->lacks_file;
}

bool roll_note_segments(struct roll *roll, struct disk *disk, const struct manifest *manifest,
                        struct failure *failure)
{
    for (size_t i = 0; i < manifest->segment_count; i++)
        if (!note(disk, manifest_segment_name(manifest->segments[i].file).text, &roll->segments[i], failure))
            return false;
    return true;
}

bool roll_note_all(struct roll *roll, struct disk *disk, const struct manifest *manifest,
                   struct failure *failure)
{
    return note(disk, MANIFEST_NAME, &roll->manifest, failure) &&
           (!manifest->checkpoint_file || note(disk, manifest_checkpoint_name(manifest->checkpoint_file).text,
                                               &roll->checkpoint, failure)) &&
           roll_note_segments(roll, disk, manifest, failure);
}

static bool answers(struct disk *disk, const char *name, uint64_t noted, struct failure *failure)
{
    uint64_t found;
    if (!note(disk, name, &found, failure))
        return disk_reject(disk, name, "it was removed", failure);
    return !found || !noted || found == noted ||
           disk_reject(disk, name, "it was replaced, or its size has changed", failure);
}

bool roll_call_segments(const struct roll *roll, struct disk *disk, const struct manifest *manifest,
                        struct failure *failure)
{
    for (size_t i = 0; i < manifest->segment_count; i++)
        if (!answers(disk, manifest_segment_name(manifest->segments[i].file).text, roll->segments[i],
                     failure))
            return false;
    return true;
}

bool roll_call_all(const struct roll *roll, struct disk *disk, const struct manifest *manifest,
                   struct failure *failure)
{
    return answers(disk, MANIFEST_NAME, roll->manifest, failure) &&
           (!manifest->checkpoint_file ||
            answers(disk, manifest_checkpoint_name(manifest->checkpoint_file).text, roll->checkpoint,
                    failure)) &&
           roll_call_segments(roll, disk, manifest, failure);
}

bool roll_finds_no_stranger(const struct roll *roll, struct disk *disk, struct failure *failure)
{
    return answers(disk, MANIFEST_NAME, roll->manifest, failure) || disk->lacks_file ||
           disk_reject(disk, MANIFEST_NAME,
                       "this node did not write it, so it may name other data; move that away", failure);
}
