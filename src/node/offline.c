#include "node/offline.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/process.h"
#include "base/text.h"
#include "disk/backup.h"
#include "disk/directory.h"
#include "disk/pipe_disk.h"
#include "disk/verify.h"
#include "machine/machine.h"

static void print_path(const char *path)
{
    char *printable = text_printable(path);
    fputs(printable, stdout);
    free(printable);
}

bool offline_verify(const char *data_dir, struct failure *failure)
{
    struct disk *disk = directory_open(data_dir, FOLDER_INSPECT, failure);
    struct verify_report report;
    bool is_sound = disk && verify_disk(disk, &report, failure);
    directory_close(disk);
    if (!is_sound)
        return false;
    print_path(data_dir);
    printf(" is sound: %" PRIu64 " bytes of checkpoint and %" PRIu64 " of redo, up to epoch %" PRIu64 "\n",
           report.checkpoint_bytes, report.redo_bytes, report.epoch);
    if (report.torn)
        puts("a torn tail follows: a last write that a crash cut short before it was synced; the next start "
             "drops it");
    return true;
}

static bool restore_from(int input, const char *name, const char *data_dir, struct failure *failure)
{
    uint64_t seed;
    if (!machine_draw_random(&seed, sizeof seed, failure))
        return false;
    int interruption = process_catch_interruptions();
    if (interruption < 0)
        return failure_set(failure, "can't make a descriptor for signals: %s", strerror(errno));
    struct pipe_disk source;
    pipe_disk_init(&source, input, interruption);
    folder_make_for_parents_owner(data_dir);
    struct disk *target = directory_open(data_dir, FOLDER_OWN, failure);
    bool is_restored = target && backup_restore(&source.disk, name, target, seed, failure);
    struct signalfd_siginfo signal;
    if (!is_restored && read(interruption, &signal, sizeof signal) > 0)
        failure_set(failure, "interrupted by SIG%s; nothing was restored",
                    sigabbrev_np((int)signal.ssi_signo));
    directory_close(target);
    pipe_disk_destroy(&source);
    close(interruption);
    return is_restored;
}

static bool may_hold_backup(int input, const char *name, struct failure *failure)
{
    struct stat status;
    if (input < 0 || fstat(input, &status) != 0)
        return failure_set(failure, "%s: can't open it: %s", name, strerror(errno));
    if (S_ISDIR(status.st_mode) && input != STDIN_FILENO)
        return failure_set(
            failure,
            "%s is a directory, not a backup; if it is a DataDir, start batond on it with --data-dir", name);
    return !isatty(input) || failure_set(failure, "%s is a terminal; name a backup's file, or pipe it", name);
}

bool offline_restore(const char *backup_path, const char *data_dir, struct failure *failure)
{
    bool is_piped = strcmp(backup_path, "-") == 0;
    const char *name = is_piped ? "standard input" : backup_path;
    int input = is_piped ? STDIN_FILENO : open(backup_path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    bool is_restored = may_hold_backup(input, name, failure) && restore_from(input, name, data_dir, failure);
    if (input > STDIN_FILENO)
        close(input);
    if (is_restored) {
        print_path(data_dir);
        puts(" now holds the backup's data; start batond on it");
    }
    return is_restored;
}
