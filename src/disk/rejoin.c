#include "disk/rejoin.h"

#include <stdlib.h>

#include "base/memory.h"
#include "disk/redo_reader.h"

bool rejoin_copy_write(struct rejoin_copy *copy, struct disk *disk, uint64_t id, struct bytes records,
                       struct failure *failure)
{
    if (!copy->writer.file.disk && !stream_create(&copy->writer, disk, MANIFEST_COPY_NAME, id, failure))
        return false;
    if (!records.length)
        return true;
    return catalog_absorb(&copy->catalog, records)
               ? stream_write(&copy->writer, records, failure)
               : failure_set(failure, "a record of the copy is malformed");
}

bool rejoin_copy_finish(struct rejoin_copy *copy, struct failure *failure)
{
    bool is_finished = stream_finish(&copy->writer, failure);
    stream_writer_close(&copy->writer);
    return is_finished;
}

void rejoin_copy_close(struct rejoin_copy *copy, struct disk *disk)
{
    stream_writer_close(&copy->writer);
    catalog_free(&copy->catalog);
    *copy = (struct rejoin_copy){0};
    if (disk)
        disk_discard(disk, MANIFEST_COPY_NAME);
}

struct directory_state {
    struct manifest manifest;
    struct catalog catalog;
};

/* It must be closed either way. */
static bool open_state(struct directory_state **state, struct disk *disk, struct failure *failure)
{
    *state = memory_need(sizeof **state);
    return manifest_load(disk, &(*state)->manifest, &(*state)->catalog, &(unsigned){0}, failure);
}

static bool close_state(struct directory_state *state, bool outcome)
{
    catalog_free(&state->catalog);
    free(state);
    return outcome;
}

bool rejoin_install(struct disk *disk, const struct rejoin_copy *copy, uint64_t cluster_id,
                    const struct manifest_term *terms, size_t term_count, struct failure *failure)
{
    struct directory_state *state;
    if (!open_state(&state, disk, failure))
        return close_state(state, false);
    struct manifest *manifest = &state->manifest;
    struct random random = {copy->writer.chain.stream};
    *manifest = (struct manifest){.next_file = manifest->next_file + 1,
                                  .checkpoint_file = manifest->next_file,
                                  .checkpoint_id = copy->writer.chain.stream,
                                  .checkpoint_bytes = copy->writer.chain.position,
                                  .epoch = copy->epoch,
                                  .start.stream = random_next(&random),
                                  .disk_id = manifest->disk_id,
                                  .cluster_id = cluster_id,
                                  .unix_ms = copy->unix_ms,
                                  .term_count = term_count,
                                  .checkpoint_epoch = copy->epoch};
    memcpy(manifest->terms, terms, term_count * sizeof *terms);
    return close_state(
        state, disk_rename(disk, MANIFEST_COPY_NAME, manifest_checkpoint_name(manifest->checkpoint_file).text,
                           failure) &&
                   disk_sync_names(disk, failure) && manifest_store(disk, manifest, &copy->catalog, failure));
}

/* Moves `synced` and its time to the end of that epoch. */
static bool find_end_of(struct disk *disk, struct manifest *manifest, uint64_t epoch, struct failure *failure)
{
    struct redo_reader reader;
    struct buffer records = {0};
    bool is_read = redo_reader_open(&reader, disk, manifest, DISK_READ, failure);
    reader.epoch = 0;
    manifest->synced = manifest->start.position;
    while (is_read && (is_read = redo_reader_next(&reader, &records, failure)) && !reader.ended &&
           reader.epoch <= epoch) {
        manifest->synced = reader.chain.position;
        manifest->unix_ms = reader.unix_ms;
        buffer_clear(&records);
    }
    buffer_free(&records);
    redo_reader_close(&reader);
    return is_read;
}

bool rejoin_cut(struct disk *disk, uint64_t term, uint64_t epoch, struct failure *failure)
{
    struct directory_state *state;
    if (!open_state(&state, disk, failure))
        return close_state(state, false);
    struct manifest *manifest = &state->manifest;
    if (epoch < manifest->checkpoint_epoch)
        return close_state(state, true);
    if (!find_end_of(disk, manifest, epoch, failure))
        return close_state(state, false);
    manifest->epoch = epoch;
    manifest->cuts++;
    while (manifest->term_count && manifest->terms[manifest->term_count - 1].term > term)
        manifest->term_count--;
    return close_state(state, manifest_store(disk, manifest, &state->catalog, failure));
}

/* The terms stay, since the frames of its redo bear them. */
bool rejoin_leave(struct disk *disk, uint64_t seed, bool *was_member, struct failure *failure)
{
    if (!manifest_find_data(disk, was_member, failure))
        return false;
    if (!*was_member)
        return true;
    struct directory_state *state;
    if (!open_state(&state, disk, failure))
        return close_state(state, false);
    *was_member = state->manifest.cluster_id;
    state->manifest.cluster_id = 0;
    state->manifest.disk_id = manifest_new_disk_id(&(struct random){seed});
    return close_state(state,
                       !*was_member || manifest_store(disk, &state->manifest, &state->catalog, failure));
}
