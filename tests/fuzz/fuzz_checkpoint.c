/* Recovery from any manifest and checkpoint. The input's first byte says how many eights of bytes of recipes
 * make the manifest, and the rest make the checkpoint. */
#include "data_files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    size_t split = MIN(1 + 8 * (size_t)data[0], size);
    struct disk *disk = empty_scratch_disk();
    write_frames(disk, MANIFEST_NAME, bytes_of(data + 1, split - 1), FUZZ_STREAM);
    write_frames(disk, manifest_checkpoint_name(1).text, bytes_of(data + split, size - split), FUZZ_STREAM);
    write_file(disk, manifest_segment_name(2).text,
               bytes_of((uint8_t[DISK_BLOCK_BYTES]){0}, DISK_BLOCK_BYTES));
    recover(disk);
    return 0;
}
