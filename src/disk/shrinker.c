#include "disk/shrinker.h"

#include "base/bytes.h"
#include "base/detached.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define STEP_BYTES ((off_t)(4 * MIB))
#define LARGE_BYTES ((off_t)(32 * MIB))

enum { STEP_PAUSE_US = 5000, READER_POLL_US = 100000, READER_POLLS_MAX = 6000 };

/* With this many times the file's size free, nothing is waiting for its space. */
enum { PLENTY = 8 };

/* The kernel gives a write lease only if nobody else has the file open. Returns an errno: EAGAIN while
 * someone has. */
static int check_is_only_user(int file)
{
    /* Breaking a lease sends SIGIO, which would end the process. Nobody minds SIGURG. */
    bool is_leased = fcntl(file, F_SETSIG, SIGURG) == 0 && fcntl(file, F_SETLEASE, F_WRLCK) == 0;
    return is_leased && fcntl(file, F_SETLEASE, F_UNLCK) == 0 ? 0 : errno;
}

/* It outwaits a backup that reads the file, whose close() would otherwise free all blocks at once. The wait
 * has an end, because a network file system may never give a lease. */
static bool wait_to_be_only_user(int file)
{
    int error = check_is_only_user(file);
    for (unsigned i = 0; i < READER_POLLS_MAX && error == EAGAIN; i++) {
        usleep(READER_POLL_US);
        error = check_is_only_user(file);
    }
    return error == 0;
}

static void *shrink_and_close(void *argument)
{
    int file = (int)(intptr_t)argument;
    struct stat status;
    if (fstat(file, &status) == 0 && status.st_nlink == 0 && wait_to_be_only_user(file))
        for (off_t size = status.st_size - STEP_BYTES; size > 0 && ftruncate(file, size) == 0;
             size -= STEP_BYTES)
            usleep(STEP_PAUSE_US);
    close(file);
    return NULL;
}

static bool is_worth_shrinking(int directory, const char *name)
{
    struct stat status;
    struct statvfs disk;
    return fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_size >= LARGE_BYTES &&
           fstatvfs(directory, &disk) == 0 &&
           disk.f_bavail * disk.f_frsize / PLENTY >= (uint64_t)status.st_size;
}

int shrinker_unlink(int directory, const char *name)
{
    int file =
        is_worth_shrinking(directory, name) ? openat(directory, name, O_WRONLY | O_NOFOLLOW | O_CLOEXEC) : -1;
    int result = unlinkat(directory, name, 0), error = errno;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    if (file >= 0 &&
        (result != 0 || detached_start("shrinker", shrink_and_close, (void *)(intptr_t)file) != 0))
        close(file);
    errno = error;
    return result;
}
