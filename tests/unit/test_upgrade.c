/* The upgrade from format 1, on the simulation's disk, with a death at each call that changes it. */
#include <errno.h>
#include <stdlib.h>

#include "base/log.h"
#include "disk/record.h"
#include "disk/storage.h"
#include "unit_test.h"
#include "world/drive.h"
#include "world/world.h"

enum {
    STREAM = 7,
    SEGMENTS = 3,
    SEGMENT_BYTES = 3 * DISK_BLOCK_BYTES,
    REDO_BYTES = SEGMENTS * SEGMENT_BYTES
};
enum { OLD_EPOCHS = 2, POWER_CUTS = 6 };

/* Epoch n puts the row whose key is n. */
static struct {
    struct disk *disk;
    int (*sync)(struct disk *disk, int handle);
    uint64_t calls_left;
    uint64_t acknowledged, attempted; /* epochs */
    struct buffer old_redo;
} rig;

static struct failure failure;

static struct drive *the_drive(void)
{
    static struct drive *drive;
    return drive = drive ? drive : drive_create();
}

static int before_change(void)
{
    if (!rig.calls_left)
        return EIO;
    rig.calls_left--;
    return 0;
}

/* A sync that fails loses writes, but one that a dead process never makes does not. */
static int sync_if_alive(struct disk *disk, int handle)
{
    return rig.calls_left ? rig.sync(disk, handle) : -EIO;
}

static void boot(uint64_t calls_left)
{
    static struct disk_calls calls;
    rig.calls_left = calls_left;
    rig.disk = drive_begin(the_drive(), before_change);
    calls = *rig.disk->calls;
    rig.sync = calls.sync;
    calls.sync = sync_if_alive;
    rig.disk->calls = &calls;
}

static void append_old_frame(struct buffer *out, struct frame_chain *chain, enum frame_type type,
                             uint64_t epoch, struct bytes payload)
{
    uint8_t frame[DISK_BLOCK_BYTES] = {0};
    struct frame_header header = {.format = 1,
                                  .type = type,
                                  .length = (uint32_t)payload.length,
                                  .stream = chain->stream,
                                  .position = chain->position,
                                  .previous = chain->previous,
                                  .epoch = epoch,
                                  .synced = MIN(chain->position, REDO_BYTES + OLD_EPOCHS * sizeof frame)};
    memcpy(header.magic, FRAME_MAGIC, sizeof header.magic);
    bytes_copy(bytes_copy(frame, bytes_of(&header, frame_header_size(&header))), payload);
    chain->previous = frame_seal(frame);
    chain->position += sizeof frame;
    buffer_append_needed(out, bytes_of(frame, sizeof frame));
}

static void append_old_epoch(struct frame_chain *chain, enum frame_type type, uint64_t epoch)
{
    const uint32_t records[] = {14 | 4 << 8, 0, 0, 1 | 8 << 8, 0, (uint32_t)epoch, 0};
    append_old_frame(&rig.old_redo, chain, type, epoch,
                     bytes_of(records, type == FRAME_END ? 0 : sizeof records));
}

static void write_file(const char *name, struct bytes content)
{
    struct disk_file file;
    assert_true(disk_allocate(rig.disk, name, 0, &failure) &&
                disk_open(rig.disk, name, DISK_WRITE, &file, &failure) &&
                disk_write(&file, 0, content, &failure) && disk_sync(&file, &failure));
    disk_close(&file);
}

static void discard(void *disk, const char *name)
{
    disk_discard(disk, name);
}

/* Its segments are on their second use. After the epochs comes a sync marker, or an epoch torn across two
 * segments. */
static void make_old_directory(bool is_torn)
{
    boot(UINT64_MAX);
    assert_true(disk_list(rig.disk, discard, rig.disk, &failure));
    buffer_clear(&rig.old_redo);
    struct frame_chain chain = {.stream = STREAM, .position = REDO_BYTES};
    for (uint64_t epoch = 1; epoch <= OLD_EPOCHS; epoch++)
        append_old_epoch(&chain, FRAME_LAST, epoch);
    for (int i = 0; i < (is_torn ? 3 : 1); i++)
        append_old_epoch(&chain, is_torn ? FRAME_PART : FRAME_END, OLD_EPOCHS + is_torn);
    for (chain.position -= REDO_BYTES; rig.old_redo.length < REDO_BYTES;)
        append_old_epoch(&chain, FRAME_LAST, 0);
    for (size_t i = 0; i < SEGMENTS; i++)
        write_file(manifest_segment_name(i + 1).text,
                   bytes_of(rig.old_redo.data + i * SEGMENT_BYTES, SEGMENT_BYTES));

    const uint64_t numbers[] = {SEGMENTS + 1,
                                0,
                                0,
                                0,
                                0,
                                REDO_BYTES,
                                STREAM,
                                REDO_BYTES,
                                0,
                                REDO_BYTES,
                                SEGMENTS,
                                1,
                                SEGMENT_BYTES,
                                2,
                                SEGMENT_BYTES,
                                3,
                                SEGMENT_BYTES,
                                0};
    struct buffer manifest = {0};
    chain = (struct frame_chain){.stream = STREAM};
    append_old_frame(&manifest, &chain, FRAME_LAST, 0, bytes_of(numbers, sizeof numbers));
    append_old_frame(&manifest, &chain, FRAME_END, 0, bytes_of(NULL, 0));
    write_file(MANIFEST_NAME, buffer_bytes(&manifest));
    buffer_free(&manifest);
    assert_true(disk_sync_names(rig.disk, &failure));
    rig.acknowledged = rig.attempted = OLD_EPOCHS;
}

static struct buffer rows(uint64_t first, uint64_t last)
{
    static const uint8_t VALUE[2 * DISK_BLOCK_BYTES];
    struct buffer records = {0};
    struct record_writer writer = {0};
    record_write_table(&writer, &records, 0, 0);
    for (uint64_t key = first; key <= last; key++)
        record_write_change(&writer, &records,
                            &(struct change){.type = CHANGE_PUT,
                                             .key = bytes_of(&key, sizeof key),
                                             .value = bytes_of(VALUE, key % 2 ? sizeof VALUE : 1)});
    return records;
}

static bool write_epoch(struct storage *storage)
{
    uint64_t epoch = rig.attempted = storage->redo.epoch + 1;
    struct buffer records = rows(epoch, epoch);
    struct bytes part = buffer_bytes(&records);
    bool is_synced = storage_grow(storage, 2 * part.length + DISK_BLOCK_BYTES, STORAGE_BOUNDED, &failure) ==
                         STORAGE_DONE &&
                     redo_writer_append(&storage->redo, epoch, 1, &part, 1, &failure) &&
                     redo_writer_sync(&storage->redo, &failure);
    buffer_free(&records);
    rig.acknowledged = is_synced ? epoch : rig.acknowledged;
    return is_synced;
}

static bool write_checkpoint(struct storage *storage)
{
    struct buffer records = rows(1, storage->redo.epoch);
    bool is_written =
        storage_checkpoint_begin(storage, &failure) == STORAGE_DONE &&
        storage_checkpoint_write(storage, buffer_bytes(&records), 0, &failure) == STORAGE_DONE &&
        storage_checkpoint_commit(storage, &failure) == STORAGE_DONE;
    buffer_free(&records);
    return is_written;
}

static struct storage *open_storage(void)
{
    struct storage *storage = storage_open(rig.disk, MIB, world_below(UINT64_MAX), &failure);
    if (!storage)
        fail_msg("%s", failure.message);
    return storage;
}

/* False if it died first. */
static bool upgrade_and_write(uint64_t calls_left)
{
    boot(calls_left);
    struct storage *storage = open_storage();
    bool is_alive = storage_resume(storage, &failure) && write_epoch(storage) && write_epoch(storage) &&
                    redo_writer_mark_synced(&storage->redo, &failure) && write_epoch(storage) &&
                    write_checkpoint(storage) && write_epoch(storage);
    storage_close(storage);
    return is_alive;
}

static void assert_redo_is_untouched(void)
{
    for (size_t i = 0; i < SEGMENTS; i++) {
        uint8_t content[SEGMENT_BYTES];
        size_t length = sizeof content;
        struct disk_file file;
        assert_true(disk_open(rig.disk, manifest_segment_name(i + 1).text, DISK_READ, &file, &failure) &&
                    disk_read(&file, 0, content, &length, &failure));
        assert_true(bytes_equal(bytes_of(content, length),
                                bytes_of(rig.old_redo.data + i * SEGMENT_BYTES, SEGMENT_BYTES)));
        disk_close(&file);
    }
}

/* Returns the manifest's format. */
static unsigned assert_nothing_is_lost(void)
{
    boot(0);
    struct storage *storage = open_storage();
    struct replay *replay = storage_replay(storage, &failure);
    struct buffer replayed = {0};
    while (!replay->ended)
        assert_true(replay_read(replay, &replayed, replayed.length + 1, &failure));

    uint64_t count = 0;
    struct bytes records = buffer_bytes(&replayed);
    for (struct record record; record_take(&records, &record);) {
        count += record.type == RECORD_PUT;
        assert_true(record.type != RECORD_PUT || bytes_equal(record.key, bytes_of(&count, sizeof count)));
    }
    assert_int_equal(count, storage->found.epoch);
    assert_in_range(count, rig.acknowledged, rig.attempted);
    unsigned format = storage->found.format;
    assert_int_equal(storage->manifest.disk_id != 0, format == 2);
    if (format == 1)
        assert_redo_is_untouched();
    buffer_free(&replayed);
    replay_close(replay);
    storage_close(storage);
    return format;
}

static void die_at_each_call(bool is_torn, bool cuts_power)
{
    unsigned deaths_by_format[FRAME_FORMAT + 1] = {0};
    for (uint64_t calls = 0;; calls++) {
        make_old_directory(is_torn);
        if (upgrade_and_write(calls))
            break;
        if (cuts_power)
            drive_cut_power(the_drive());
        deaths_by_format[assert_nothing_is_lost()]++;
        assert_true(upgrade_and_write(UINT64_MAX));
        drive_cut_power(the_drive());
        assert_int_equal(assert_nothing_is_lost(), 2);
    }
    assert_true(deaths_by_format[1] >= 5 && deaths_by_format[2] >= 20);
}

static void a_kill_at_any_call_leaves_one_whole_format_and_loses_nothing(void **state)
{
    (void)state;
    die_at_each_call(false, false);
    die_at_each_call(true, false);
}

static void a_power_cut_at_any_call_leaves_one_whole_format_and_loses_nothing(void **state)
{
    (void)state;
    for (int round = 0; round < 2 * POWER_CUTS; round++)
        die_at_each_call(round % 2, true);
}

/* The second start finds the new manifest, though its name may not be durable yet. */
static void a_kill_and_then_a_power_cut_never_leave_new_frames_under_the_old_manifest(void **state)
{
    (void)state;
    enum { CALLS = 20 };
    unsigned upgraded = 0;
    for (unsigned i = 0; i < CALLS * CALLS; i++) {
        make_old_directory(true);
        assert_false(upgrade_and_write(i / CALLS) || upgrade_and_write(i % CALLS));
        drive_cut_power(the_drive());
        upgraded += assert_nothing_is_lost() == 2;
    }
    assert_in_range(upgraded, 1, CALLS * CALLS - 1);
}

static void the_upgrade_needs_room_for_one_manifest_and_changes_nothing_without_it(void **state)
{
    (void)state;
    for (uint64_t blocks = 0; blocks <= 2; blocks++) {
        make_old_directory(true);
        drive_leave_free(the_drive(), blocks * DISK_BLOCK_BYTES);
        struct storage *storage = open_storage();
        assert_true(storage->found.torn);
        assert_int_equal(storage_resume(storage, &failure), blocks == 2);
        assert_true(blocks == 2 || strstr(failure.message, "free some space"));
        storage_close(storage);
        assert_int_equal(rig.disk->calls->free_bytes(rig.disk), blocks * DISK_BLOCK_BYTES);
        drive_leave_free(the_drive(), UINT64_MAX);
        assert_int_equal(assert_nothing_is_lost(), blocks == 2 ? 2 : 1);
    }
}

static void a_frame_of_format_2_shows_that_a_flaw_in_format_1_is_damage(void **state)
{
    (void)state;
    make_old_directory(false);
    struct storage *storage = open_storage();
    assert_true(storage_resume(storage, &failure) && write_epoch(storage));
    storage_close(storage);
    rig.old_redo.data[DISK_BLOCK_BYTES + 100] ^= 1;
    write_file(manifest_segment_name(1).text, bytes_of(rig.old_redo.data, 2 * (size_t)DISK_BLOCK_BYTES));
    assert_null(storage_open(rig.disk, MIB, 1, &failure));
    assert_non_null(strstr(failure.message, "damaged at offset 4096"));
}

/* In place of base/log.c, since each of the many upgrades has its notice. */
void log_line(enum log_level level, const char *format, ...)
{
    (void)format;
    assert_int_equal(level, LOG_LEVEL_NOTICE);
}

int main(void)
{
    static struct run_report report;
    world_begin(1, false, &report);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kill_at_any_call_leaves_one_whole_format_and_loses_nothing),
        cmocka_unit_test(a_power_cut_at_any_call_leaves_one_whole_format_and_loses_nothing),
        cmocka_unit_test(a_kill_and_then_a_power_cut_never_leave_new_frames_under_the_old_manifest),
        cmocka_unit_test(the_upgrade_needs_room_for_one_manifest_and_changes_nothing_without_it),
        cmocka_unit_test(a_frame_of_format_2_shows_that_a_flaw_in_format_1_is_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
