/* without_call CALL PROGRAM...: runs a program to which the kernel refuses one system call. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/bytes.h"

/* clang-format off */
#define CALL(name) {#name, SYS_##name}
/* clang-format on */

static const struct {
    const char *name;
    unsigned number;
} CALLS[] = {CALL(epoll_create1), CALL(epoll_ctl), CALL(eventfd2),          CALL(fallocate), CALL(fdatasync),
             CALL(flock),         CALL(fsync),     CALL(getdents64),        CALL(getrandom), CALL(listen),
             CALL(prlimit64),     CALL(pwrite64),  CALL(sched_getaffinity), CALL(socket),    CALL(statx)};

static bool refuse(unsigned number)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(rules), rules};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

int main(int argc, char **argv)
{
    errno = EINVAL;
    for (size_t i = 0; argc > 2 && i < COUNT_OF(CALLS); i++)
        if (strcmp(argv[1], CALLS[i].name) == 0 && refuse(CALLS[i].number))
            execv(argv[2], argv + 2);
    perror("without_call");
    return 1;
}
