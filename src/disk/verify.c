#include "disk/verify.h"

#include "disk/replay.h"
#include "disk/survey.h"

/* The survey has read the redo already. */
static bool verify_checkpoint(struct disk *disk, const struct manifest *manifest, struct failure *failure)
{
    struct replay *replay = replay_open(disk, manifest, manifest->start.position, DISK_READ, failure);
    struct buffer records = {0};
    bool sound = replay != NULL;
    while (sound && !replay->ended) {
        buffer_clear(&records);
        sound = replay_read(replay, &records, FRAME_BYTES_MAX, failure);
    }
    buffer_free(&records);
    replay_close(replay);
    return sound;
}

bool verify_disk(struct disk *disk, struct verify_report *report, struct failure *failure)
{
    bool found = false;
    if (!manifest_find_data(disk, &found, failure))
        return false;
    if (!found)
        return failure_set(failure, "DataDir %s holds none of baton's files", disk->path);

    struct survey survey;
    bool sound = survey_take(&survey, disk, failure) && verify_checkpoint(disk, &survey.manifest, failure);
    *report = (struct verify_report){.checkpoint_bytes = survey.manifest.checkpoint_bytes,
                                     .redo_bytes = survey.head.position - survey.manifest.start.position,
                                     .epoch = survey.epoch,
                                     .torn = survey.torn};
    survey_free(&survey);
    return sound;
}
