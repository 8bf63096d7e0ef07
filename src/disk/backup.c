#include "disk/backup.h"

#include "base/memory.h"
#include "base/random.h"
#include "disk/foreign.h"

#include <stdlib.h>

struct backup *backup_open(struct replay *replay)
{
    struct backup *backup = memory_need(sizeof *backup);
    backup->replay = replay;
    replay->checkpoint.frames.is_for_a_client = replay->redo.frames.is_for_a_client = true;
    backup->chain.stream = BACKUP_STREAM;
    return backup;
}

bool backup_read(struct backup *backup, struct buffer *out, struct failure *failure)
{
    require(!backup->ended);
    uint8_t *room = buffer_reserve(out, BACKUP_PIECE_BYTES_MAX);
    if (!room)
        return failure_set(failure, "out of memory for the backup");
    if (backup->records_sent == backup->records.length) {
        buffer_clear(&backup->records);
        backup->records_sent = 0;
        if (!replay_read(backup->replay, &backup->records, BACKUP_PIECE_BYTES_MAX / 2, failure))
            return false;
    }
    struct bytes records = buffer_bytes(&backup->records);
    struct frame_source source = {.parts = &records, .count = 1, .offset = backup->records_sent};
    backup->ended = backup->replay->ended && !records.length;
    const struct redo_reader *redo = &backup->replay->redo;
    struct frame_header header = {.epoch = redo->epoch,
                                  .term = manifest_term_of(&redo->manifest, redo->epoch),
                                  .unix_ms = redo->unix_ms};
    out->length +=
        frame_build(room, BACKUP_PIECE_BYTES_MAX, backup->ended ? NULL : &source, header, &backup->chain);
    backup->records_sent = source.count ? source.offset : records.length;
    return true;
}

void backup_close(struct backup *backup)
{
    if (!backup)
        return;
    replay_close(backup->replay);
    buffer_free(&backup->records);
    free(backup);
}

static bool check_magic(struct disk *disk, const char *name, struct failure *failure)
{
    struct disk_file file = {0};
    uint8_t *block = disk_need_blocks(DISK_BLOCK_BYTES);
    size_t length = DISK_BLOCK_BYTES;
    bool is_ours =
        disk_open(disk, name, DISK_READ, &file, failure) && disk_read(&file, 0, block, &length, failure);
    if (is_ours && (length < FRAME_MAGIC_BYTES || memcmp(block, FRAME_MAGIC, FRAME_MAGIC_BYTES) != 0)) {
        const char *explanation = foreign_explain_content(bytes_of(block, length));
        if (!explanation)
            explanation =
                length
                    ? "it is not one of baton's files, or its start is damaged; `baton backup` makes a backup"
                    : "it is empty, and so not one of baton's files";
        is_ours = disk_reject(disk, name, explanation, failure);
    }
    free(block);
    disk_close(&file);
    return is_ours;
}

static bool open_backup(struct stream_reader *reader, struct disk *disk, const char *name,
                        struct failure *failure)
{
    return check_magic(disk, name, failure) && stream_open(reader, disk, name, DISK_READ, failure) &&
           (reader->chain.stream == BACKUP_STREAM ||
            disk_reject(disk, name,
                        "it is not a backup, but one file of a DataDir, or damaged; start batond on a copy "
                        "of that whole directory",
                        failure));
}

static bool copy_records(struct stream_reader *reader, struct stream_writer *writer, struct catalog *catalog,
                         struct failure *failure)
{
    struct buffer records = {0};
    bool copied = true;
    while (copied && !reader->ended) {
        uint64_t position = reader->chain.position;
        buffer_clear(&records);
        copied = stream_read_records(reader, &records, failure) &&
                 (catalog_absorb(catalog, buffer_bytes(&records)) ||
                  disk_damaged(&reader->file, position, "a record is malformed", failure)) &&
                 (!records.length || stream_write(writer, buffer_bytes(&records), failure));
    }
    buffer_free(&records);
    return copied && stream_finish(writer, failure);
}

/* The directory that was backed up has gone on with other epochs. With numbers far from those, a subscriber
 * can't take the one for the other. They stay exact as doubles, which is how many programs read JSON. */
static uint64_t draw_first_epoch(struct random *random)
{
    enum { RANGES = 100000 };
    return (1 + random_next(random) % RANGES) * UINT64_C(10000000000);
}

bool backup_restore(struct disk *source, const char *name, struct disk *target, uint64_t seed,
                    struct failure *failure)
{
    bool found = false;
    if (!manifest_find_data(target, &found, failure))
        return false;
    if (found)
        return failure_set(failure,
                           "DataDir %s already holds data, which a restore never overwrites; choose an empty "
                           "directory with --data-dir",
                           target->path);

    struct random random = {seed};
    struct manifest manifest = {.next_file = 2, .checkpoint_file = 1, .checkpoint_id = random_next(&random)};
    manifest.start.stream = random_next(&random);
    manifest.disk_id = manifest_new_disk_id(&random);
    manifest.epoch = draw_first_epoch(&random);
    struct manifest_name copy = manifest_checkpoint_name(manifest.checkpoint_file);
    struct stream_reader reader = {0};
    struct stream_writer writer = {0};
    struct catalog catalog = {0};
    bool restored = open_backup(&reader, source, name, failure) &&
                    stream_create(&writer, target, copy.text, manifest.checkpoint_id, failure) &&
                    copy_records(&reader, &writer, &catalog, failure) && disk_sync_names(target, failure);
    manifest.checkpoint_bytes = writer.chain.position;
    restored = restored && manifest_store(target, &manifest, &catalog, failure);
    stream_reader_close(&reader);
    stream_writer_close(&writer);
    catalog_free(&catalog);
    if (!restored) {
        disk_discard(target, MANIFEST_NAME);
        disk_discard(target, copy.text);
    }
    return restored;
}
