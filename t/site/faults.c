/* A preloaded library that makes the system refuse what MEMTRACK_TEST_FAULT names:
 * "mprotect", as a hardened kernel may; "proc", as in a chroot; "parent", whose folder of /proc
 * systemd's ProtectProc hides; or "rename", and deleting too, as SELinux does among httpd's logs.
 */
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
    if (!strncmp(path, "/proc/", strlen("/proc/")) &&
        strtol(path + strlen("/proc/"), NULL, 10) == getppid() && refuses("parent", ENOENT)) {
        return -1;
    }
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    return refuses("rename", EACCES)
               ? -1
               : (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, 0);
}

int unlinkat(int fd, const char *name, int flag)
{
    return refuses("rename", EACCES) ? -1 : (int)syscall(SYS_unlinkat, fd, name, flag);
}

#pragma GCC visibility pop
