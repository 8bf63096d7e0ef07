#include "disk/survey.h"

#include "disk/redo_reader.h"

static bool read_to_the_end(struct survey *survey, struct redo_reader *reader, struct failure *failure)
{
    struct buffer records = {0};
    bool sound = true;
    while (sound && !reader->ended) {
        uint64_t position = reader->chain.position;
        buffer_clear(&records);
        sound = redo_reader_next(reader, &records, failure) &&
                (catalog_absorb(&survey->catalog, buffer_bytes(&records)) ||
                 redo_reader_damaged(reader, position, "a record is malformed", failure));
    }
    buffer_free(&records);
    return sound;
}

bool survey_take(struct survey *survey, struct disk *disk, struct failure *failure)
{
    *survey = (struct survey){0};
    if (!manifest_load(disk, &survey->manifest, &survey->checkpoint_catalog, &survey->format, failure))
        return false;
    catalog_copy(&survey->catalog, &survey->checkpoint_catalog);

    struct redo_reader reader;
    bool sound = redo_reader_open(&reader, disk, &survey->manifest, DISK_READ, failure) &&
                 read_to_the_end(survey, &reader, failure);
    survey->head = reader.chain;
    survey->epoch = reader.epoch;
    survey->unix_ms = reader.unix_ms;
    survey->torn = reader.torn;
    redo_reader_close(&reader);
    return sound;
}

void survey_free(struct survey *survey)
{
    catalog_free(&survey->checkpoint_catalog);
    catalog_free(&survey->catalog);
}
