/* A restore from any backup either gives a directory that loads, or leaves no data. */
#include "data_files.h"
#include "disk/backup.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct failure failure;
    struct disk *disk = empty_scratch_disk();
    write_frames(disk, "backup", bytes_of(data, size), BACKUP_STREAM);
    bool has_data = false;
    if (backup_restore(disk, "backup", disk, 1, &failure))
        require(recover(disk));
    else
        require(manifest_find_data(disk, &has_data, &failure) && !has_data);
    return 0;
}
