#include "node/offline.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include "base/memory.h"
#include "base/text.h"
#include "disk/backup.h"
#include "disk/directory.h"
#include "disk/verify.h"

static void print_path(const char *path)
{
    char *printable = text_printable(path);
    fputs(printable, stdout);
    free(printable);
}

bool offline_verify(const char *data_dir, struct failure *failure)
{
    struct disk *disk = directory_open(data_dir, DIRECTORY_INSPECT, failure);
    struct verify_report report;
    bool is_sound = disk && verify_disk(disk, &report, failure);
    directory_close(disk);
    if (!is_sound)
        return false;
    print_path(data_dir);
    printf(" is sound: %" PRIu64 " bytes of checkpoint and %" PRIu64 " of redo, up to epoch %" PRIu64 "\n",
           report.checkpoint_bytes, report.redo_bytes, report.epoch);
    if (report.torn)
        puts("a torn tail follows, which was never synced; the next start drops it");
    return true;
}

static bool restore_from(struct disk *source, const char *name, const char *data_dir, struct failure *failure)
{
    uint64_t seed;
    require(getrandom(&seed, sizeof seed, 0) == sizeof seed);
    struct disk *target = directory_open(data_dir, DIRECTORY_OWN, failure);
    bool is_restored = target && backup_restore(source, name, target, seed, failure);
    directory_close(target);
    return is_restored;
}

bool offline_restore(const char *backup_path, const char *data_dir, struct failure *failure)
{
    const char *slash = strrchr(backup_path, '/');
    struct bytes folder =
        slash ? bytes_of(backup_path, (size_t)MAX(slash - backup_path, 1)) : bytes_of_string(".");
    char *folder_path = memory_need(folder.length + 1);
    bytes_copy((uint8_t *)folder_path, folder);
    struct disk *source = directory_open(folder_path, DIRECTORY_VISIT, failure);
    free(folder_path);

    bool is_restored = source && restore_from(source, slash ? slash + 1 : backup_path, data_dir, failure);
    directory_close(source);
    if (is_restored) {
        print_path(data_dir);
        puts(" now holds the backup's data; start batond on it");
    }
    return is_restored;
}
