/* batond on a disk that forgets. It is the real node, but what it writes stays in its own memory until it
 * syncs the file, so that SIGKILL loses what a power cut would.
 *
 * Files in its working directory steer the disk: syncs wait while "hold-syncs" exists and fail while
 * "fail-syncs" does, and reads wait while "hold-reads" does. A call that waits makes the file "held".
 *
 * With FICKLE_DIE_AT=N in its environment, it kills itself before its Nth call that changes the disk. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/memory.h"
#include "base/require.h"

enum { POLL_US = 2000, ALIGNMENT = 4096 };

struct unsynced_write {
    STAILQ_ENTRY(unsynced_write) link;
    ino_t file;
    off_t offset;
    size_t length;
    void *bytes;
};

/* The node lets only one thread at a time use its disk. */
static STAILQ_HEAD(unsynced_writes, unsynced_write) unsynced = STAILQ_HEAD_INITIALIZER(unsynced);

static void wait_while_exists(const char *path)
{
    for (; access(path, F_OK) == 0; usleep(POLL_US))
        close(creat("held", S_IRUSR | S_IWUSR));
}

static void count_change(void)
{
    static long count;
    const char *fatal = getenv("FICKLE_DIE_AT");
    if (fatal && ++count == strtol(fatal, NULL, 10))
        require(raise(SIGKILL) == 0);
}

static ino_t file_of(int fd)
{
    struct stat status;
    require(fstat(fd, &status) == 0);
    return status.st_ino;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ssize_t pread(int fd, void *bytes, size_t length, off_t offset)
{
    wait_while_exists("hold-reads");
    return syscall(SYS_pread64, fd, bytes, length, offset);
}

ssize_t pwrite(int fd, const void *bytes, size_t length, off_t offset)
{
    count_change();
    struct unsynced_write *kept = malloc(sizeof *kept);
    void *copy = aligned_alloc(ALIGNMENT, length);
    require(kept && copy);
    *kept = (struct unsynced_write){
        .file = file_of(fd), .offset = offset, .length = length, .bytes = memcpy(copy, bytes, length)};
    STAILQ_INSERT_TAIL(&unsynced, kept, link);
    return (ssize_t)length;
}

int renameat(int from_directory, const char *from, int to_directory, const char *to)
{
    count_change();
    return renameat2(from_directory, from, to_directory, to, 0);
}

int unlinkat(int directory, const char *name, int flags)
{
    count_change();
    return (int)syscall(SYS_unlinkat, directory, name, flags);
}

int fsync(int fd)
{
    count_change();
    return (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fd)
{
    count_change();
    wait_while_exists("hold-syncs");
    if (access("fail-syncs", F_OK) == 0) {
        errno = EIO;
        return -1;
    }
    struct unsynced_writes others = STAILQ_HEAD_INITIALIZER(others);
    for (struct unsynced_write *kept; (kept = STAILQ_FIRST(&unsynced));) {
        STAILQ_REMOVE_HEAD(&unsynced, link);
        if (kept->file != file_of(fd)) {
            STAILQ_INSERT_TAIL(&others, kept, link);
            continue;
        }
        require(syscall(SYS_pwrite64, fd, kept->bytes, kept->length, kept->offset) == (long)kept->length);
        free(kept->bytes);
        free(kept);
    }
    STAILQ_CONCAT(&unsynced, &others);
    return 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
