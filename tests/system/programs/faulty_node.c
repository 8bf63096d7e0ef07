/* batond with bugs and bad luck. It is the real node, but its recv() goes wrong in the way that the received
 * bytes ask for, its fdatasync() waits while a file named "slow-disk" exists, and its send() while one named
 * "slow-send" does, which it tells with one named "send-waits". */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/require.h"

enum { POLL_US = 10000, SECONDS_OF_A_YEAR = 365 * 24 * 3600 };

static volatile bool is_endless = true;
static atomic_long date_error_seconds, skipped_seconds;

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

/* "fault:skip:" and a "+" for each second that is to pass at once. */
static long seconds_to_skip(const char *bytes, ssize_t length)
{
    if (!asks_for("fault:skip:", bytes, length))
        return 0;
    long seconds = 0;
    for (ssize_t i = 0; i < length; i++)
        seconds += bytes[i] == '+';
    return seconds;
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
    if (asks_for("fault:next-year", bytes, length))
        date_error_seconds = SECONDS_OF_A_YEAR;
    if (asks_for("fault:last-year", bytes, length))
        date_error_seconds = -SECONDS_OF_A_YEAR;
    skipped_seconds += seconds_to_skip(bytes, length);
    return length;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t send(int socket, const void *bytes, size_t size, int flags)
{
    if (access("slow-send", F_OK) == 0)
        close(creat("send-waits", 0));
    wait_while_exists("slow-send");
    return syscall(SYS_sendto, socket, bytes, size, flags, NULL, 0);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME)
        time->tv_sec += date_error_seconds;
    if (clock == CLOCK_MONOTONIC)
        time->tv_sec += skipped_seconds;
    return result;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int fdatasync(int fd)
{
    wait_while_exists("slow-disk");
    return (int)syscall(SYS_fdatasync, fd);
}
