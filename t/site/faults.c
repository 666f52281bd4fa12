/* A preloaded library that makes the system refuse what MEMTRACK_TEST_FAULT names:
 * "mprotect", as a hardened kernel may, or "proc", as in a chroot. */
#include <errno.h>
#include <linux/fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma GCC visibility push(default)

static bool refuses(const char *fault, int error)
{
    const char *chosen = getenv("MEMTRACK_TEST_FAULT");
    if (!chosen || strcmp(chosen, fault) != 0) {
        return false;
    }
    errno = error;
    return true;
}

int mprotect(void *address, size_t length, int protection)
{
    return refuses("mprotect", EACCES) ? -1
                                       : (int)syscall(SYS_mprotect, address, length, protection);
}

int open(const char *path, int flags, unsigned mode)
{
    if (!strncmp(path, "/proc/", strlen("/proc/")) && refuses("proc", ENOENT)) {
        return -1;
    }
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

#pragma GCC visibility pop
