/* batond as on a machine with other pages. With huge pages set to `always`, each mapping may get them unless
 * it opts out, and so it is here. And as on arm64, the kernel's page is a sixteenth of jemalloc's, if one
 * asks. */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The sanitizers have an mmap() of their own, and no jemalloc. */
#ifndef BATON_SANITIZED

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    void *mapping = (void *)syscall(SYS_mmap, address, size, protection, flags, file, offset);
    if (mapping != MAP_FAILED && flags & MAP_ANONYMOUS)
        madvise(mapping, size, MADV_HUGEPAGE);
    return mapping;
}

int getpagesize(void)
{
    return (int)sysconf(_SC_PAGESIZE) / 16;
}

#endif
