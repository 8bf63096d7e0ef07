/* src/disk on a real directory. The simulation has the disk that tears and drops writes. */
#include <fcntl.h>
#include <unistd.h>

#include "disk/directory.h"
#include "disk/record.h"
#include "disk/storage.h"
#include "scratch_tree.h"
#include "unit_test.h"

#define REDO_BYTES MIB

static struct failure failure;

struct rig {
    struct disk *disk;
    struct storage *storage;
    struct random random;
    struct buffer expected; /* what a replay must give */
};

static struct rig rig_open(const char *path)
{
    struct rig rig = {.disk = directory_open(path, FOLDER_OWN, &failure), .random = {1}};
    rig.storage = storage_open(rig.disk, REDO_BYTES, random_next(&rig.random), &failure);
    assert_true(rig.storage && storage_resume(rig.storage, &failure));
    return rig;
}

static void rig_close(struct rig *rig)
{
    storage_close(rig->storage);
    directory_close(rig->disk);
    buffer_free(&rig->expected);
}

static bool reopen(struct rig *rig)
{
    storage_close(rig->storage);
    rig->storage = storage_open(rig->disk, REDO_BYTES, random_next(&rig->random), &failure);
    return rig->storage && storage_resume(rig->storage, &failure);
}

static void assert_replays(struct replay *replay, struct bytes expected)
{
    struct buffer records = {0};
    assert_non_null(replay);
    while (!replay->ended)
        assert_true(replay_read(replay, &records, records.length + 1, &failure));
    assert_int_equal(records.length, expected.length);
    assert_memory_equal(records.data, expected.data, expected.length);
    buffer_free(&records);
    replay_close(replay);
}

static void assert_survives(struct rig *rig)
{
    assert_true(reopen(rig));
    assert_replays(storage_replay(rig->storage, &failure), buffer_bytes(&rig->expected));
}

/* Adds a row to what is expected, and returns its records. */
static struct bytes expect_row(struct rig *rig, size_t value_length)
{
    size_t start = rig->expected.length;
    uint64_t key = random_next(&rig->random);
    uint8_t *value = memset(malloc(value_length + 1), (int)key, value_length);
    struct record_writer writer = {0};
    record_write_table(&writer, &rig->expected, 0, 0);
    record_write_change(&writer, &rig->expected,
                        &(struct change){.type = CHANGE_PUT,
                                         .key = bytes_of(&key, sizeof key),
                                         .value = bytes_of(value, value_length)});
    free(value);
    return bytes_of(rig->expected.data + start, rig->expected.length - start);
}

/* Returns the position at which it starts. */
static uint64_t write_epoch(struct rig *rig, size_t value_length)
{
    struct redo_writer *redo = &rig->storage->redo;
    uint64_t position = redo->head.position;
    struct bytes records = expect_row(rig, value_length);
    uint64_t room = records.length + records.length / 256 + 2 * (size_t)DISK_BLOCK_BYTES;
    assert_int_equal(storage_grow(rig->storage, room, STORAGE_UNBOUNDED, &failure), STORAGE_DONE);
    assert_true(
        redo_writer_append(redo, redo->epoch + 1, (int64_t)(redo->epoch + 1) * 1000, &records, 1, &failure));
    assert_true(redo_writer_sync(redo, &failure));
    return position;
}

static void write_checkpoint(struct rig *rig)
{
    buffer_clear(&rig->expected);
    assert_int_equal(storage_checkpoint_begin(rig->storage, &failure), STORAGE_DONE);
    assert_int_equal(storage_checkpoint_write(rig->storage, expect_row(rig, 300 * KIB), 0, &failure),
                     STORAGE_DONE);
    write_epoch(rig, 10);
    assert_int_equal(storage_checkpoint_commit(rig->storage, &failure), STORAGE_DONE);
}

static void flip_redo_byte(const struct rig *rig, const struct manifest *manifest, uint64_t position)
{
    struct manifest_place place = manifest_locate(manifest, position);
    char *path = text_format("%s/%s", rig->disk->path,
                             manifest_segment_name(manifest->segments[place.segment].file).text);
    int file = open(path, O_RDWR);
    uint8_t byte = 0;
    assert_int_equal(pread(file, &byte, 1, (off_t)place.offset), 1);
    byte ^= 0x10;
    assert_int_equal(pwrite(file, &byte, 1, (off_t)place.offset), 1);
    close(file);
    free(path);
}

static void epochs_of_any_size_come_back_across_segments_checkpoints_and_restarts(void **state)
{
    const size_t lengths[] = {0, 3972, 3973, 64 * KIB, 200 * KIB, 1100 * KIB};
    struct rig rig = rig_open(*state);
    for (int step = 1; step <= 40; step++) {
        write_epoch(&rig, lengths[random_below(&rig.random, COUNT_OF(lengths))]);
        if (step % 7 == 0)
            write_checkpoint(&rig);
        if (step % 5 == 0)
            assert_survives(&rig);
    }
    rig_close(&rig);
}

static void a_replay_gives_checkpoint_and_redo_in_the_order_in_which_they_were_written(void **state)
{
    struct rig rig = rig_open(*state);
    write_epoch(&rig, 10);
    buffer_clear(&rig.expected);
    assert_int_equal(storage_checkpoint_begin(rig.storage, &failure), STORAGE_DONE);
    for (int group = 0; group < 6; group++) {
        struct buffer copied = {0};
        buffer_append_needed(&copied, expect_row(&rig, 300 * KIB));
        for (int epoch = 0; epoch < group % 3; epoch++)
            write_epoch(&rig, 10);
        assert_int_equal(
            storage_checkpoint_write(rig.storage, buffer_bytes(&copied), rig.storage->redo.synced, &failure),
            STORAGE_DONE);
        buffer_free(&copied);
    }
    write_epoch(&rig, 10);
    assert_int_equal(storage_checkpoint_commit(rig.storage, &failure), STORAGE_DONE);
    assert_survives(&rig);
    rig_close(&rig);
}

static void redo_files_are_reused_and_their_old_frames_never_come_back(void **state)
{
    struct rig rig = rig_open(*state);
    for (int round = 0; round < 8; round++) {
        for (int epoch = 0; epoch < 8; epoch++)
            write_epoch(&rig, 30 * KIB);
        write_checkpoint(&rig);
        assert_survives(&rig);
    }
    struct storage_space space = storage_space(rig.storage);
    assert_true(space.redo_head > 2 * REDO_BYTES && space.redo_files <= REDO_BYTES / 2);
    rig_close(&rig);
}

static void a_checkpoint_that_never_ended_leaves_the_old_one_and_no_file(void **state)
{
    struct rig rig = rig_open(*state);
    write_checkpoint(&rig);
    assert_int_equal(storage_checkpoint_begin(rig.storage, &failure), STORAGE_DONE);
    struct manifest_name unfinished = manifest_checkpoint_name(rig.storage->checkpoint.file);
    write_epoch(&rig, 100);
    assert_survives(&rig);
    assert_false(disk_open(rig.disk, unfinished.text, DISK_READ, &(struct disk_file){0}, &failure));
    rig_close(&rig);
}

static void a_flaw_in_any_block_of_the_last_epoch_drops_all_of_it_for_good(void **state)
{
    struct rig rig = rig_open(*state);
    write_epoch(&rig, 10);
    for (uint64_t offset = 0; offset < 100 * KIB; offset += DISK_BLOCK_BYTES + 9) {
        size_t kept = rig.expected.length;
        flip_redo_byte(&rig, &rig.storage->manifest, write_epoch(&rig, 100 * KIB) + offset);
        rig.expected.length = kept;
        assert_survives(&rig);
    }
    write_epoch(&rig, 10);
    assert_survives(&rig);
    rig_close(&rig);
}

static void a_flaw_in_any_block_that_a_later_frame_says_was_synced_is_damage(void **state)
{
    struct rig rig = rig_open(*state);
    assert_int_equal(storage_grow(rig.storage, REDO_BYTES, STORAGE_BOUNDED, &failure), STORAGE_DONE);
    write_epoch(&rig, 10);
    write_epoch(&rig, 200 * KIB);
    assert_true(redo_writer_mark_synced(&rig.storage->redo, &failure));
    const struct manifest manifest = rig.storage->manifest;
    for (uint64_t position = 0, head = rig.storage->redo.head.position; position < head; position += 4099) {
        flip_redo_byte(&rig, &manifest, position);
        assert_false(reopen(&rig));
        assert_non_null(strstr(failure.message, "damaged at offset"));
        flip_redo_byte(&rig, &manifest, position);
    }
    assert_survives(&rig);
    rig_close(&rig);
}

static void store_and_reopen(struct rig *rig, const struct manifest *manifest, bool is_sound)
{
    assert_true(manifest_store(rig->disk, manifest, &(struct catalog){0}, &failure));
    assert_int_equal(reopen(rig), is_sound);
}

static void epochs_that_were_cut_off_neither_come_back_nor_look_like_damage(void **state)
{
    struct rig rig = rig_open(*state);
    assert_int_equal(storage_grow(rig.storage, REDO_BYTES, STORAGE_BOUNDED, &failure), STORAGE_DONE);
    for (int round = 0; round < 3; round++) {
        write_epoch(&rig, 10);
        struct redo_writer kept = rig.storage->redo;
        size_t kept_length = rig.expected.length;
        for (int epoch = 0; epoch < 5; epoch++)
            write_epoch(&rig, 40 * KIB >> round);
        assert_true(redo_writer_mark_synced(&rig.storage->redo, &failure));

        struct manifest cut = rig.storage->manifest;
        cut.epoch = kept.epoch;
        cut.synced = kept.synced;
        cut.cuts++;
        store_and_reopen(&rig, &cut, true);
        assert_true(rig.storage->found.epoch == kept.epoch && !rig.storage->found.torn);
        rig.expected.length = kept_length;
        assert_survives(&rig);
        write_epoch(&rig, 10);
        assert_survives(&rig);
    }
    uint64_t position = write_epoch(&rig, 10);
    write_epoch(&rig, 10);
    flip_redo_byte(&rig, &rig.storage->manifest, position);
    assert_false(reopen(&rig));
    rig_close(&rig);
}

static void redo_must_have_the_terms_and_cuts_that_the_manifest_gives(void **state)
{
    struct rig rig = rig_open(*state);
    write_epoch(&rig, 10);
    struct manifest sound = rig.storage->manifest;
    sound.cluster_id = 9;
    sound.cuts = 1;
    sound.epoch = 1;
    sound.synced = rig.storage->redo.synced;
    sound.term_count = 3;
    memcpy(sound.terms, (struct manifest_term[]){{2, 2}, {3, 3}, {5, 3}}, 3 * sizeof *sound.terms);
    store_and_reopen(&rig, &sound, true);
    write_epoch(&rig, 10);
    write_epoch(&rig, 10);
    assert_survives(&rig);
    assert_memory_equal(&rig.storage->manifest, &sound, sizeof sound);

    for (int flaw = 0; flaw < 4; flaw++) {
        struct manifest flawed = sound;
        flawed.term_count -= flaw == 0;
        flawed.cuts -= flaw == 1;
        flawed.terms[1].term -= flaw == 2;
        flawed.terms[1].first_epoch += flaw == 3;
        store_and_reopen(&rig, &flawed, false);
        assert_non_null(strstr(failure.message, flaw < 2 ? "not in the manifest" : "malformed"));
    }
    rig_close(&rig);
}

static void the_disk_id_and_the_last_epochs_time_outlive_restarts_and_checkpoints(void **state)
{
    struct rig rig = rig_open(*state);
    uint64_t disk_id = rig.storage->manifest.disk_id;
    write_epoch(&rig, 10);
    assert_survives(&rig);
    assert_int_equal(rig.storage->found.unix_ms, 1000);
    assert_int_equal(storage_checkpoint_begin(rig.storage, &failure), STORAGE_DONE);
    assert_int_equal(storage_checkpoint_commit(rig.storage, &failure), STORAGE_DONE);
    assert_true(reopen(&rig));
    assert_int_equal(rig.storage->found.unix_ms, 1000);
    assert_true(disk_id && rig.storage->manifest.disk_id == disk_id);
    rig_close(&rig);
}

static void a_snapshot_outlives_the_checkpoints_and_redo_that_follow_it(void **state)
{
    struct rig rig = rig_open(*state);
    write_checkpoint(&rig);
    write_epoch(&rig, 200 * KIB);
    struct replay *snapshot = storage_snapshot(rig.storage, &failure);
    struct buffer then = rig.expected;
    rig.expected = (struct buffer){0};
    for (int round = 0; round < 4; round++) {
        write_checkpoint(&rig);
        write_epoch(&rig, 400 * KIB);
    }
    assert_replays(snapshot, buffer_bytes(&then));
    buffer_free(&then);
    rig_close(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TREE_TEST(a_replay_gives_checkpoint_and_redo_in_the_order_in_which_they_were_written),
        SCRATCH_TREE_TEST(epochs_of_any_size_come_back_across_segments_checkpoints_and_restarts),
        SCRATCH_TREE_TEST(redo_files_are_reused_and_their_old_frames_never_come_back),
        SCRATCH_TREE_TEST(a_checkpoint_that_never_ended_leaves_the_old_one_and_no_file),
        SCRATCH_TREE_TEST(a_flaw_in_any_block_of_the_last_epoch_drops_all_of_it_for_good),
        SCRATCH_TREE_TEST(a_flaw_in_any_block_that_a_later_frame_says_was_synced_is_damage),
        SCRATCH_TREE_TEST(epochs_that_were_cut_off_neither_come_back_nor_look_like_damage),
        SCRATCH_TREE_TEST(redo_must_have_the_terms_and_cuts_that_the_manifest_gives),
        SCRATCH_TREE_TEST(the_disk_id_and_the_last_epochs_time_outlive_restarts_and_checkpoints),
        SCRATCH_TREE_TEST(a_snapshot_outlives_the_checkpoints_and_redo_that_follow_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
