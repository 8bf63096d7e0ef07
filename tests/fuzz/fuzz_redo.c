/* Recovery from any redo, which lies across three segments. Frames of either format may follow each other. */
#include "data_files.h"

enum { SEGMENT_COUNT = 3, SEGMENT_BYTES = 3 * DISK_BLOCK_BYTES, REDO_BYTES = SEGMENT_COUNT * SEGMENT_BYTES };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint8_t UNUSED_REDO[REDO_BYTES];
    struct disk *disk = empty_scratch_disk();
    struct buffer redo = frames_from(bytes_of(data, size), FUZZ_STREAM);
    buffer_append_needed(&redo, bytes_of(UNUSED_REDO, REDO_BYTES));

    struct manifest manifest = {
        .next_file = 1, .disk_id = 1, .start.stream = FUZZ_STREAM, .segment_count = SEGMENT_COUNT};
    for (size_t i = 0; i < SEGMENT_COUNT; i++) {
        manifest.segments[i] = (struct manifest_segment){.file = manifest.next_file++, .size = SEGMENT_BYTES};
        write_file(disk, manifest_segment_name(manifest.segments[i].file).text,
                   bytes_of(redo.data + i * SEGMENT_BYTES, SEGMENT_BYTES));
    }
    buffer_free(&redo);
    require(manifest_store(disk, &manifest, &(struct catalog){0}, &(struct failure){0}));
    recover(disk);
    return 0;
}
