/* batond with bugs, for test_crash.py. It is the real node, but its recv() goes wrong in the way that the
 * received bytes ask for, and its fdatasync() waits while a file named "slow-disk" exists. */
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/require.h"

enum { POLL_US = 10000 };

static volatile bool is_endless = true;

static void wait_while_exists(const char *path)
{
    while (access(path, F_OK) == 0)
        usleep(POLL_US);
}

__attribute__((noinline, used)) static void spin_for_ever(void)
{
    while (is_endless) {
    }
}

__attribute__((noinline, used)) static char overflow_the_stack(const volatile char *outer)
{
    volatile char frame[256] = {*outer};
    return is_endless ? (char)(overflow_the_stack(frame) + frame[1]) : frame[0];
}

static bool asks_for(const char *fault, const void *bytes, ssize_t length)
{
    return length > 0 && memmem(bytes, (size_t)length, fault, strlen(fault));
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t recv(int socket, void *bytes, size_t size, int flags)
{
    ssize_t length = syscall(SYS_recvfrom, socket, bytes, size, flags, NULL, NULL);
    require(!asks_for("fault:require", bytes, length));
    if (asks_for("fault:spin", bytes, length))
        spin_for_ever();
    if (asks_for("fault:overflow", bytes, length))
        overflow_the_stack(bytes);
    if (asks_for("fault:block", bytes, length))
        wait_while_exists("blocked");
    return length;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int fdatasync(int fd)
{
    wait_while_exists("slow-disk");
    return (int)syscall(SYS_fdatasync, fd);
}
