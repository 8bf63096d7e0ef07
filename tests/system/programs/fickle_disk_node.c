/* batond on a disk that forgets. It is the real node, but what it writes stays in its own memory until it
 * syncs the file, so that SIGKILL loses what a power cut would.
 *
 * Files in its working directory steer the disk. Such calls wait while "hold-syncs", "hold-reads" or
 * "hold-allocations" exists, and make the file "held". The next such call fails after "fail-sync" or
 * "fail-write" is made, and removes it. Files can't grow while "over-quota" exists.
 *
 * With FICKLE_DIE_AT=N in its environment, it kills itself before its Nth call that changes the disk. With
 * FICKLE_SECTOR_BYTES=N, it refuses direct I/O that is not in whole sectors of that size. With
 * FICKLE_LOCKS=files, it can't lock a directory, and with FICKLE_LOCKS=none a file either. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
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

static bool fails_once(const char *path, int error)
{
    bool fails = unlink(path) == 0;
    errno = error;
    return fails;
}

static void count_change(void)
{
    static long count;
    const char *fatal = getenv("FICKLE_DIE_AT");
    if (fatal && ++count == strtol(fatal, NULL, 10))
        require(raise(SIGKILL) == 0);
}

static bool splits_a_sector(int fd, size_t length, off_t offset)
{
    const char *sector_bytes = getenv("FICKLE_SECTOR_BYTES");
    if (!sector_bytes || !(fcntl(fd, F_GETFL) & O_DIRECT) ||
        (length | (size_t)offset) % strtoul(sector_bytes, NULL, 10) == 0)
        return false;
    errno = EINVAL;
    return true;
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
    return splits_a_sector(fd, length, offset) ? -1 : syscall(SYS_pread64, fd, bytes, length, offset);
}

ssize_t pwrite(int fd, const void *bytes, size_t length, off_t offset)
{
    if (splits_a_sector(fd, length, offset) || fails_once("fail-write", ENOSPC))
        return -1;
    count_change();
    struct unsynced_write *kept = malloc(sizeof *kept);
    void *copy = aligned_alloc(ALIGNMENT, length);
    require(kept && copy);
    *kept = (struct unsynced_write){
        .file = file_of(fd), .offset = offset, .length = length, .bytes = memcpy(copy, bytes, length)};
    STAILQ_INSERT_TAIL(&unsynced, kept, link);
    return (ssize_t)length;
}

int posix_fallocate(int fd, off_t offset, off_t length)
{
    wait_while_exists("hold-allocations");
    if (access("over-quota", F_OK) == 0)
        return EDQUOT;
    return fallocate(fd, 0, offset, length) == 0 ||
                   (errno == EOPNOTSUPP && ftruncate(fd, offset + length) == 0)
               ? 0
               : errno;
}

int flock(int fd, int operation)
{
    const char *locks = getenv("FICKLE_LOCKS");
    struct stat status;
    require(fstat(fd, &status) == 0);
    if (!locks || (strcmp(locks, "files") == 0 && S_ISREG(status.st_mode)))
        return (int)syscall(SYS_flock, fd, operation);
    errno = ENOLCK;
    return -1;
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
    if (fails_once("fail-sync", EIO))
        return -1;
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
