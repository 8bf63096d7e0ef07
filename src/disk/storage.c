#include "disk/storage.h"

#include "base/log.h"
#include "base/memory.h"

#include <stdlib.h>

#define SEGMENT_BYTES_MIN (64 * KIB)
#define SEGMENT_BYTES_FIRST MIB

static void note_loss(struct storage *storage, const struct failure *cause)
{
    if (storage->files != STORAGE_LOST)
        storage->loss = *cause;
    storage->files = STORAGE_LOST;
}

/* After a call that has failed. */
static bool failed_by_loss(struct storage *storage, const struct failure *failure)
{
    if (storage->disk->lacks_file)
        note_loss(storage, failure);
    return storage->disk->lacks_file;
}

void storage_inspect(struct storage *storage)
{
    struct failure cause;
    struct disk *disk = storage->disk;
    if (storage->files == STORAGE_WHOLE &&
        !known_files_check_all(&storage->known_files, disk, &storage->manifest, &cause))
        note_loss(storage, &cause);
    if (storage->files == STORAGE_REWRITING &&
        !(known_files_check_segments(&storage->known_files, disk, &storage->manifest, &cause) &&
          known_files_check_manifest(&storage->known_files, disk, &cause)))
        note_loss(storage, &cause);
}

bool storage_is_whole(const struct storage *storage, struct failure *failure)
{
    return storage->files == STORAGE_WHOLE ||
           failure_set(failure, "the node has yet to write its files anew: %s", storage->loss.message);
}

static void note_files(struct storage *storage)
{
    struct failure cause;
    if (!(storage->files == STORAGE_WHOLE ? known_files_note_all : known_files_note_segments)(
            &storage->known_files, storage->disk, &storage->manifest, &cause))
        note_loss(storage, &cause);
}

static bool is_lost(const struct storage *storage, struct failure *failure)
{
    if (storage->files == STORAGE_LOST)
        *failure = storage->loss;
    return storage->files == STORAGE_LOST;
}

/* While the only whole copy is in memory, no failure is worth a stop: the next try makes new files. */
static enum storage_outcome outcome_of(struct storage *storage, bool done, const struct failure *failure)
{
    bool ran_out = storage->disk->ran_out;
    storage->disk->ran_out = false;
    if (done)
        return STORAGE_DONE;
    return failed_by_loss(storage, failure) || ran_out || storage->files != STORAGE_WHOLE ? STORAGE_FULL
                                                                                          : STORAGE_BROKEN;
}

/* The manifest comes first, so that data files without one always mean that it was lost. */
static bool start_if_empty(struct storage *storage, struct failure *failure)
{
    bool found = false;
    if (!manifest_find_data(storage->disk, &found, failure))
        return false;
    struct manifest empty = {.next_file = 1, .start.stream = random_next(&storage->random)};
    empty.disk_id = manifest_new_disk_id(&storage->random);
    return found || manifest_store(storage->disk, &empty, &storage->catalog, failure);
}

struct storage *storage_open(struct disk *disk, uint64_t redo_bytes_max, uint64_t seed,
                             struct failure *failure)
{
    struct storage *storage = memory_need(sizeof *storage);
    storage->disk = disk;
    storage->redo_bytes_max = redo_bytes_max;
    storage->random.state = seed;
    if (!start_if_empty(storage, failure) || !survey_take(&storage->found, disk, failure)) {
        storage_close(storage);
        return NULL;
    }
    storage->manifest = storage->found.manifest;
    catalog_copy(&storage->catalog, &storage->found.checkpoint_catalog);
    redo_writer_init(&storage->redo, disk, &storage->manifest, storage->found.head, storage->found.epoch,
                     storage->found.unix_ms, random_next(&storage->random));
    return storage;
}

struct replay *storage_replay(struct storage *storage, struct failure *failure)
{
    return replay_open(storage->disk, &storage->manifest, storage->redo.synced, DISK_READ, failure);
}

/* Also for a segment that is only written later, which would stop the node then. */
static bool can_write(struct storage *storage, const struct manifest_segment *segment,
                      struct failure *failure)
{
    struct disk_file file = {0};
    bool opened =
        disk_open(storage->disk, manifest_segment_name(segment->file).text, DISK_WRITE, &file, failure);
    disk_close(&file);
    return opened;
}

/* Allocating it again syncs it, and gives back any unused end that a copy of the directory left out. */
static bool secure_segment(struct storage *storage, const struct manifest_segment *segment,
                           struct failure *failure)
{
    struct manifest_name name = manifest_segment_name(segment->file);
    if (outcome_of(storage, disk_allocate(storage->disk, name.text, segment->size, failure), failure) ==
        STORAGE_BROKEN)
        return false;
    struct disk_file file = {0};
    bool synced =
        disk_open(storage->disk, name.text, DISK_WRITE, &file, failure) && disk_sync(&file, failure);
    disk_close(&file);
    return synced;
}

/* An older batond would take newer frames for a torn tail, and drop them. So the manifest, which it refuses,
 * must be durable before the first of them is written. The other files stay as they are. */
static bool upgrade(struct storage *storage, struct failure *failure)
{
    struct failure cause;
    const char *path = storage->disk->path;
    /* A node of a group takes its identity from the survey. */
    storage->manifest.disk_id = storage->found.manifest.disk_id = manifest_new_disk_id(&storage->random);
    enum storage_outcome outcome = outcome_of(
        storage, manifest_store(storage->disk, &storage->manifest, &storage->catalog, &cause), &cause);
    if (outcome != STORAGE_DONE)
        return failure_set(
            failure, "can't upgrade DataDir %s from file format %u to %d: %s%s", path, storage->found.format,
            FRAME_FORMAT, cause.message,
            outcome == STORAGE_FULL ? "; its data is unchanged, so free some space and start again" : "");
    log_notice(
        "upgraded DataDir %s from file format %u to %d; older versions of batond can't open it any more",
        path, storage->found.format, FRAME_FORMAT);
    return true;
}

/* A process that was killed leaves writes and renames that can be read, though a power cut would still undo
 * them. */
bool storage_resume(struct storage *storage, struct failure *failure)
{
    const struct manifest *manifest = &storage->manifest;
    for (size_t i = 0; i < manifest->segment_count; i++)
        if (!can_write(storage, &manifest->segments[i], failure))
            return false;
    if (!disk_sync_names(storage->disk, failure) || !manifest_sweep(storage->disk, manifest, failure))
        return false;
    disk_discard(storage->disk, MANIFEST_COPY_NAME);
    if (storage->found.format < FRAME_FORMAT && !upgrade(storage, failure))
        return false;
    for (size_t i = manifest_locate(manifest, manifest->synced).segment; i < manifest->segment_count; i++)
        if (!secure_segment(storage, &manifest->segments[i], failure))
            return false;
    note_files(storage);
    return true;
}

static bool go_on_if_lost(struct storage *storage, const struct failure *failure)
{
    redo_writer_give_up_segment(&storage->redo);
    return failed_by_loss(storage, failure);
}

bool storage_append_epoch(struct storage *storage, uint64_t epoch, int64_t unix_ms, const struct bytes *parts,
                          size_t count, struct failure *failure)
{
    return redo_writer_append(&storage->redo, epoch, unix_ms, parts, count, failure) ||
           go_on_if_lost(storage, failure);
}

bool storage_write_epoch(struct storage *storage, uint64_t epoch, int64_t unix_ms, const struct bytes *parts,
                         size_t count, struct failure *failure)
{
    return storage_append_epoch(storage, epoch, unix_ms, parts, count, failure) &&
           (redo_writer_sync(&storage->redo, failure) || go_on_if_lost(storage, failure));
}

bool storage_mark_synced(struct storage *storage, struct failure *failure)
{
    return redo_writer_mark_synced(&storage->redo, failure) || failed_by_loss(storage, failure);
}

static void close_checkpoint(struct storage_checkpoint *checkpoint)
{
    stream_writer_close(&checkpoint->writer);
    catalog_free(&checkpoint->catalog);
    *checkpoint = (struct storage_checkpoint){0};
}

void storage_close(struct storage *storage)
{
    if (!storage)
        return;
    close_checkpoint(&storage->checkpoint);
    redo_writer_close(&storage->redo);
    kept_redo_release(&storage->kept);
    frame_reader_free(&storage->epoch_frames);
    catalog_free(&storage->catalog);
    survey_free(&storage->found);
    free(storage);
}

void storage_stop_node(const struct failure *cause)
{
    fail_outside("%s; the node stops, and its next start recovers all that was synced", cause->message);
}

static uint64_t segment_bytes_max(const struct storage *storage)
{
    uint64_t size = MIN(storage->redo_bytes_max / 16, MAX(16 * MIB, storage->redo_bytes_max / 256));
    return MAX(size / SEGMENT_BYTES_MIN, 1) * SEGMENT_BYTES_MIN;
}

/* A first segment from the time of a larger RedoLogSize counts as an ordinary one, or the log could never
 * move on. */
static uint64_t growth_left(const struct storage *storage, const struct manifest *manifest)
{
    uint64_t spent = MIN(manifest->start.position - manifest->base, segment_bytes_max(storage));
    uint64_t size = spent + manifest_end(manifest) - manifest->start.position;
    if (size >= storage->redo_bytes_max || manifest->segment_count == MANIFEST_SEGMENTS_MAX)
        return 0;
    return (storage->redo_bytes_max - size) / SEGMENT_BYTES_MIN * SEGMENT_BYTES_MIN;
}

struct storage_space storage_space(const struct storage *storage)
{
    return (struct storage_space){.redo_start = storage->manifest.start.position,
                                  .redo_head = storage->redo.head.position,
                                  .redo_end = manifest_end(&storage->manifest),
                                  .redo_files = manifest_end(&storage->manifest) - storage->manifest.base,
                                  .checkpoint = storage->manifest.checkpoint_bytes,
                                  .unfinished = storage->checkpoint.writer.chain.position};
}

/* The files that a manifest names must have durable names before it has. */
static bool publish(struct storage *storage, struct manifest *next, const struct catalog *catalog,
                    struct failure *failure)
{
    require(storage->redo.synced == storage->redo.head.position);
    storage_inspect(storage);
    if (is_lost(storage, failure))
        return false;
    next->epoch = storage->redo.epoch;
    next->unix_ms = storage->redo.unix_ms;
    next->synced = storage->redo.synced;
    if (storage->files == STORAGE_WHOLE || next->checkpoint_file != storage->manifest.checkpoint_file) {
        if (!disk_sync_names(storage->disk, failure) ||
            !manifest_store(storage->disk, next, catalog, failure))
            return false;
        storage->files = STORAGE_WHOLE;
    }
    storage->manifest = *next;
    note_files(storage);
    return true;
}

enum storage_outcome storage_set_terms(struct storage *storage, uint64_t cluster_id,
                                       const struct manifest_term *terms, size_t count,
                                       struct failure *failure)
{
    struct manifest next = storage->manifest;
    next.cluster_id = cluster_id;
    next.term_count = count;
    memcpy(next.terms, terms, count * sizeof *terms);
    return outcome_of(storage, publish(storage, &next, &storage->catalog, failure), failure);
}

/* Segments grow with the log: a small node stays small, and a large one has few files. */
static uint64_t next_segment_size(const struct storage *storage, uint64_t missing, enum storage_bound bound)
{
    const struct manifest *manifest = &storage->manifest;
    uint64_t half = (manifest_end(manifest) - manifest->base) / 2;
    uint64_t size = MIN(MAX(half, SEGMENT_BYTES_FIRST), segment_bytes_max(storage));
    size = roundup(MAX(size, missing), SEGMENT_BYTES_MIN);
    uint64_t size_max = growth_left(storage, manifest);
    if (bound == STORAGE_UNBOUNDED && manifest->segment_count < MANIFEST_SEGMENTS_MAX)
        size_max = MAX(size_max, roundup(missing, SEGMENT_BYTES_MIN));
    return MIN(size, size_max);
}

static enum storage_outcome add_segment(struct storage *storage, uint64_t size, struct failure *failure)
{
    struct manifest next = storage->manifest;
    struct manifest_name name = manifest_segment_name(next.next_file);
    next.segments[next.segment_count++] = (struct manifest_segment){.file = next.next_file++, .size = size};
    enum storage_outcome outcome = outcome_of(storage,
                                              disk_allocate(storage->disk, name.text, size, failure) &&
                                                  publish(storage, &next, &storage->catalog, failure),
                                              failure);
    if (outcome == STORAGE_FULL)
        disk_discard(storage->disk, name.text);
    return outcome;
}

/* What is left of the old files stays until the new manifest is in place. */
enum storage_outcome storage_start_over(struct storage *storage, uint64_t room, struct failure *failure)
{
    require(storage->files == STORAGE_LOST && !storage->checkpoint.file);
    struct disk *disk = storage->disk;
    struct manifest *manifest = &storage->manifest;
    struct manifest_segment segment = {.file = manifest->next_file++,
                                       .size = roundup(room, SEGMENT_BYTES_MIN)};
    struct manifest_name name = manifest_segment_name(segment.file);
    if (!disk->calls->take_path(disk, failure) ||
        !known_files_check_manifest(&storage->known_files, disk, failure))
        return STORAGE_FULL;
    enum storage_outcome outcome =
        outcome_of(storage, disk_allocate(disk, name.text, segment.size, failure), failure);
    if (outcome != STORAGE_DONE) {
        disk_discard(disk, name.text);
        return outcome;
    }
    redo_writer_give_up_segment(&storage->redo);
    /* Epochs may have gone unwritten, so no reader of the old log may take the new one for its sequel. */
    storage->redo.head.previous = random_next(&storage->random);
    kept_redo_release(&storage->kept);
    manifest->start = storage->redo.head;
    manifest->base = manifest->synced = manifest->start.position;
    manifest->segments[0] = segment;
    manifest->segment_count = 1;
    storage->files = STORAGE_REWRITING;
    note_files(storage);
    return STORAGE_DONE;
}

enum storage_outcome storage_grow(struct storage *storage, uint64_t room, enum storage_bound bound,
                                  struct failure *failure)
{
    uint64_t size_max = bound == STORAGE_BOUNDED ? segment_bytes_max(storage) : UINT64_MAX;
    for (uint64_t has; (has = manifest_end(&storage->manifest) - storage->redo.head.position) < room;) {
        uint64_t size = MIN(next_segment_size(storage, room - has, bound), size_max);
        enum storage_outcome outcome = size ? add_segment(storage, size, failure) : STORAGE_DONE;
        if (outcome == STORAGE_FULL && storage->files != STORAGE_LOST && size > SEGMENT_BYTES_MIN)
            size_max = roundup(size / 4, SEGMENT_BYTES_MIN);
        else if (outcome != STORAGE_DONE || !size)
            return outcome;
    }
    return STORAGE_DONE;
}

void storage_checkpoint_abandon(struct storage *storage)
{
    uint64_t file = storage->checkpoint.file;
    close_checkpoint(&storage->checkpoint);
    if (file)
        disk_discard(storage->disk, manifest_checkpoint_name(file).text);
}

static enum storage_outcome checkpoint_outcome(struct storage *storage, bool done,
                                               const struct failure *failure)
{
    enum storage_outcome outcome = outcome_of(storage, done, failure);
    if (outcome == STORAGE_FULL)
        storage_checkpoint_abandon(storage);
    return outcome;
}

enum storage_outcome storage_checkpoint_begin(struct storage *storage, struct failure *failure)
{
    struct storage_checkpoint *checkpoint = &storage->checkpoint;
    require(!checkpoint->file && storage->redo.synced == storage->redo.head.position);
    checkpoint->file = storage->manifest.next_file++;
    checkpoint->redo_start = storage->redo.head;
    checkpoint->first_epoch = storage->redo.epoch + 1;
    return checkpoint_outcome(storage,
                              stream_create(&checkpoint->writer, storage->disk,
                                            manifest_checkpoint_name(checkpoint->file).text,
                                            random_next(&storage->random), failure),
                              failure);
}

enum storage_outcome storage_checkpoint_write(struct storage *storage, struct bytes records, uint64_t synced,
                                              struct failure *failure)
{
    require(storage->checkpoint.file && synced <= storage->redo.synced);
    storage->checkpoint.writer.synced = synced;
    bool sound = catalog_absorb(&storage->checkpoint.catalog, records);
    require(sound);
    return checkpoint_outcome(
        storage, !is_lost(storage, failure) && stream_write(&storage->checkpoint.writer, records, failure),
        failure);
}

/* The segments before the new start move to the end, to be overwritten: cheaper than allocating anew. */
static void recycle_segments(struct storage *storage, struct manifest *next)
{
    const struct manifest *old = &storage->manifest;
    struct manifest_place start = manifest_locate(old, next->start.position);
    next->base = next->start.position - start.offset;
    next->segment_count = old->segment_count - start.segment;
    memcpy(next->segments, &old->segments[start.segment], next->segment_count * sizeof *next->segments);

    uint64_t size_max = segment_bytes_max(storage);
    uint64_t position = old->base;
    for (size_t i = 0; i < start.segment; position += old->segments[i++].size)
        if (!kept_redo_offer(&storage->kept, storage->disk, &old->segments[i], position) &&
            position >= storage->snapshot_end &&
            old->segments[i].size <= MIN(size_max, growth_left(storage, next)))
            next->segments[next->segment_count++] = old->segments[i];
}

/* Its name may have gone to a copy of what had been written so far. With no descriptor, that goes unseen. */
static bool is_still_named(struct storage *storage, const struct stream_writer *writer,
                           struct failure *failure)
{
    struct disk *disk = storage->disk;
    if (!disk_identify(disk, writer->file.name, &(uint64_t){0}, failure))
        return false;
    struct disk_file file = {0};
    uint8_t *block = disk_need_blocks(DISK_BLOCK_BYTES);
    size_t length = DISK_BLOCK_BYTES;
    bool is_short = disk_open(disk, writer->file.name, DISK_READ, &file, failure) &&
                    disk_read(&file, writer->chain.position - length, block, &length, failure) &&
                    length < DISK_BLOCK_BYTES;
    disk_close(&file);
    free(block);
    if (is_short) {
        disk_reject(disk, writer->file.name, "it was replaced while it was being written", failure);
        note_loss(storage, failure);
    }
    return !is_short;
}

enum storage_outcome storage_checkpoint_commit(struct storage *storage, struct failure *failure)
{
    struct storage_checkpoint *checkpoint = &storage->checkpoint;
    require(checkpoint->file);
    if (!stream_finish(&checkpoint->writer, failure) ||
        !is_still_named(storage, &checkpoint->writer, failure))
        return checkpoint_outcome(storage, false, failure);

    struct manifest next = storage->manifest;
    next.checkpoint_file = checkpoint->file;
    next.checkpoint_id = checkpoint->writer.chain.stream;
    next.checkpoint_bytes = checkpoint->writer.chain.position;
    next.checkpoint_epoch = checkpoint->last_epoch;
    next.start = checkpoint->redo_start;
    recycle_segments(storage, &next);
    if (!publish(storage, &next, &checkpoint->catalog, failure))
        return checkpoint_outcome(storage, false, failure);

    storage->oldest_epoch = checkpoint->first_epoch;
    catalog_free(&storage->catalog);
    catalog_copy(&storage->catalog, &checkpoint->catalog);
    close_checkpoint(checkpoint);
    return outcome_of(storage, manifest_sweep(storage->disk, &storage->manifest, failure), failure);
}

struct replay *storage_snapshot(struct storage *storage, struct failure *failure)
{
    storage_inspect(storage);
    if (!storage_is_whole(storage, failure))
        return NULL;
    storage->snapshot_end = storage->redo.synced;
    return replay_open(storage->disk, &storage->manifest, storage->redo.synced, DISK_READ_UNCACHED, failure);
}
