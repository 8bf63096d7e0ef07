/* What the targets for baton's files share. Random bytes would never pass a checksum, so an input is a list
 * of recipes, from which well-sealed frames are made:
 *
 *   | type:8 | spoilt offset:8 | spoiling bits:8 | payload length:16 | payload |
 *
 * The bits are flipped in the frame's header: before it is sealed, or with SPOIL_AFTER_SEALING in the type,
 * after. The frame is of format 1 unless the type has IN_FORMAT_2. */
#pragma once

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "disk/applier.h"
#include "disk/directory.h"
#include "disk/replay.h"
#include "disk/survey.h"
#include "disk/verify.h"
#include "types/types.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { IN_FORMAT_2 = 0x40, SPOIL_AFTER_SEALING = 0x80, RECIPE_BYTES = 5, FRAMES_MAX = 24, FUZZ_STREAM = 7 };

static struct disk *scratch_disk;

static void discard_any(void *disk, const char *name)
{
    disk_discard(disk, name);
}

static void remove_scratch_disk(void)
{
    disk_list(scratch_disk, discard_any, scratch_disk, &(struct failure){0});
    rmdir(scratch_disk->path);
    directory_close(scratch_disk);
}

/* In memory if it can be, where a sync costs nothing. */
static inline struct disk *empty_scratch_disk(void)
{
    struct failure failure;
    if (!scratch_disk) {
        char *path = text_format("%s/baton-fuzz-XXXXXX", access("/dev/shm", W_OK) ? P_tmpdir : "/dev/shm");
        require(mkdtemp(path) && (scratch_disk = directory_open(path, FOLDER_OWN, &failure)));
        free(path);
        atexit(remove_scratch_disk);
    }
    require(disk_list(scratch_disk, discard_any, scratch_disk, &failure));
    return scratch_disk;
}

static inline void write_file(const struct disk *disk, const char *name, struct bytes content)
{
    char *path = text_format("%s/%s", disk->path, name);
    int file = creat(path, S_IRUSR | S_IWUSR);
    require(write(file, content.data, content.length) == (ssize_t)content.length && close(file) == 0);
    free(path);
}

static inline void append_frame(struct buffer *out, const uint8_t *recipe, struct bytes payload,
                                struct frame_chain *chain)
{
    struct frame_header header = {.magic = FRAME_MAGIC,
                                  .format = recipe[0] & IN_FORMAT_2 ? 2 : 1,
                                  .type = recipe[0] & 3,
                                  .length = (uint32_t)payload.length,
                                  .stream = chain->stream,
                                  .position = chain->position,
                                  .previous = chain->previous,
                                  .epoch = chain->position / DISK_BLOCK_BYTES + 1,
                                  .synced = chain->position};
    size_t size = frame_size(&header);
    buffer_need(out, size);
    uint8_t *frame = memset(out->data + out->length, 0, size);
    bytes_copy(bytes_copy(frame, bytes_of(&header, frame_header_size(&header))), payload);

    uint8_t *spoilt = &frame[recipe[1] % frame_header_size(&header)];
    *spoilt ^= recipe[0] & SPOIL_AFTER_SEALING ? 0 : recipe[2];
    memcpy(&header, frame, sizeof header);
    if (frame_size(&header) <= size)
        chain->previous = frame_seal(frame);
    *spoilt ^= recipe[0] & SPOIL_AFTER_SEALING ? recipe[2] : 0;
    chain->position += size;
    out->length += size;
}

static inline struct buffer frames_from(struct bytes recipes, uint64_t stream)
{
    struct buffer frames = {0};
    struct frame_chain chain = {.stream = stream};
    for (int count = 0; count < FRAMES_MAX && recipes.length >= RECIPE_BYTES; count++) {
        size_t length = MIN((size_t)(recipes.data[3] | recipes.data[4] << 8), recipes.length - RECIPE_BYTES);
        append_frame(&frames, recipes.data, bytes_of(recipes.data + RECIPE_BYTES, length), &chain);
        recipes = bytes_of(recipes.data + RECIPE_BYTES + length, recipes.length - RECIPE_BYTES - length);
    }
    return frames;
}

static inline void write_frames(const struct disk *disk, const char *name, struct bytes recipes,
                                uint64_t stream)
{
    struct buffer frames = frames_from(recipes, stream);
    write_file(disk, name, buffer_bytes(&frames));
    buffer_free(&frames);
}

/* As a node with one ldm and one partition does. */
static inline void load_rows(const struct survey *survey, struct bytes records)
{
    struct key_hasher hasher;
    struct store store;
    memset(&hasher, 0x5A, sizeof hasher);
    store_init(&store, 1, 64 * KIB, &hasher, ROW_TYPES);
    struct applier applier = {.store = &store, .stride = 1, .survey = survey};
    applier_start(&applier, records, true);
    while (applier_run_slice(&applier)) {
    }
    store_destroy(&store);
}

/* Reads the directory as a start does, which --verify must foretell. Returns whether it is sound. */
static inline bool recover(struct disk *disk)
{
    struct failure failure;
    struct survey survey;
    struct buffer records = {0};
    struct replay *replay =
        survey_take(&survey, disk, &failure)
            ? replay_open(disk, &survey.manifest, survey.head.position, DISK_READ, &failure)
            : NULL;
    bool is_sound = replay != NULL;
    while (is_sound && !replay->ended)
        is_sound = replay_read(replay, &records, records.length + DISK_BLOCK_BYTES, &failure);
    if (is_sound)
        load_rows(&survey, buffer_bytes(&records));
    require(is_sound || strstr(failure.message, disk->path));
    replay_close(replay);
    buffer_free(&records);
    survey_free(&survey);
    require(verify_disk(disk, &(struct verify_report){0}, &failure) == is_sound);
    return is_sound;
}
