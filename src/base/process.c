#include "base/process.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TEXT_SIZE = MT_PROC_TEXT_SIZE, PATH_SIZE = 64 };

static const mt_process_size NO_SIZE = {MT_ABSENT, MT_ABSENT, MT_ABSENT};
static int own_statm = -1;
static int64_t batch_bytes;

/* Empty on any failure. libc's pread would make malloc a point at which a thread is cancelled. */
static size_t read_open(int file, char *text, size_t size)
{
    ssize_t length = file < 0 ? 0 : syscall(SYS_pread64, file, text, size - 1, 0L);
    text[length > 0 ? length : 0] = '\0';
    return length > 0 ? (size_t)length : 0;
}

static size_t read_file(const char *path, char text[TEXT_SIZE])
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    size_t length = read_open(file, text, TEXT_SIZE);
    if (file >= 0) {
        close(file);
    }
    return length;
}

size_t mt_proc_read(pid_t pid, const char *name, char text[MT_PROC_TEXT_SIZE])
{
    char path[PATH_SIZE];
    (void)snprintf(path, sizeof path, "/proc/%ld/%s", (long)pid, name);
    return read_file(path, text);
}

/* The next number, times `unit`. Absent unless that is a size. After a script has run, strtoll's
 * code and tables are out of the caches, and would cost a third as much as the system call. */
static int64_t next_bytes(char **text, int64_t unit)
{
    int64_t number = 0, bytes;
    while (**text == ' ') {
        ++*text;
    }
    for (; **text >= '0' && **text <= '9' && number < INT64_MAX / 100; ++*text) {
        number = number * 10 + (**text - '0');
    }
    return __builtin_mul_overflow(number, unit, &bytes) ? MT_ABSENT : bytes;
}

MT_WARM static mt_process_size parse_statm(char *text)
{
    int64_t page = getpagesize();
    int64_t size = next_bytes(&text, page), resident = next_bytes(&text, page);
    int64_t shared = next_bytes(&text, page);
    return size > 0 && shared >= 0 && resident >= shared
               ? (mt_process_size){resident, resident - shared, size}
               : NO_SIZE;
}

int mt_process_open(void)
{
    /* Until 6.1, a thread reports after 64 faults. Later, a CPU does after this many pages. */
    batch_bytes = mt_max(64, 2 * sysconf(_SC_NPROCESSORS_ONLN)) * getpagesize();
    own_statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (own_statm < 0) {
        return errno;
    }
    return mt_process_own_size().rss_bytes > 0 ? 0 : EINVAL;
}

MT_WARM mt_process_size mt_process_own_size(void)
{
    char text[160]; /* seven numbers */
    read_open(own_statm, text, sizeof text);
    return parse_statm(text);
}

int64_t mt_process_own_data_bytes(void)
{
    enum { DATA_FIELD = 6 };
    char text[160], *rest = text;
    read_open(own_statm, text, sizeof text);
    int64_t bytes = 0;
    for (int field = 0; field < DATA_FIELD; field++) {
        bytes = next_bytes(&rest, getpagesize());
    }
    return bytes > 0 ? bytes : MT_ABSENT;
}

int64_t mt_process_most_anon_bytes(int who, mt_process_size size)
{
    struct rusage usage;
    return getrusage(who, &usage) != 0 ? MT_ABSENT
                                       : mt_subtract(usage.ru_maxrss * MT_KIB,
                                                     mt_subtract(size.rss_bytes, size.anon_bytes));
}

int64_t mt_process_batch_bytes(void)
{
    return batch_bytes;
}

mt_process_size mt_process_size_of(pid_t pid)
{
    char text[TEXT_SIZE];
    mt_proc_read(pid, "statm", text);
    return parse_statm(text);
}

int64_t mt_process_pss_bytes(pid_t pid)
{
    static const char label[] = "\nPss:";
    char text[TEXT_SIZE];
    mt_proc_read(pid, "smaps_rollup", text);
    char *line = strstr(text, label);
    return line ? next_bytes(&(char *){line + strlen(label)}, MT_KIB) : MT_ABSENT;
}

/* The lowest limit from `group` up to the root. In a container only the root may exist. */
static int64_t cgroup_limit(const char *mount, char *group, const char *name)
{
    int64_t lowest = INT64_MAX;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        char path[PATH_MAX], text[TEXT_SIZE];
        *end = '\0';
        (void)snprintf(path, sizeof path, "%s%s/%s", mount, group, name);
        read_file(path, text);
        lowest = isdigit((unsigned char)*text) ? mt_min(lowest, strtoll(text, NULL, 10)) : lowest;
    }
    return lowest;
}

int64_t mt_memory_limit_bytes(const char **source)
{
    int64_t machine = (int64_t)sysconf(_SC_PHYS_PAGES) * getpagesize(), limit = machine;
    char text[TEXT_SIZE], *rest;
    read_file("/proc/self/cgroup", text);
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *version_1 = strstr(line, ":memory:");
        if (!strncmp(line, "0::", strlen("0::"))) {
            limit =
                mt_min(limit, cgroup_limit("/sys/fs/cgroup", line + strlen("0::"), "memory.max"));
        }
        else if (version_1) {
            limit =
                mt_min(limit, cgroup_limit("/sys/fs/cgroup/memory", version_1 + strlen(":memory:"),
                                           "memory.limit_in_bytes"));
        }
    }
    *source = limit < machine ? "cgroup" : "machine";
    return limit > 0 ? limit : MT_ABSENT;
}

int64_t mt_memory_used_bytes(void)
{
    static const char label[] = "\nMemAvailable:";
    char text[MT_PROC_TEXT_SIZE];
    read_file("/proc/meminfo", text);
    char *line = strstr(text, label);
    int64_t available = line ? next_bytes(&(char *){line + strlen(label)}, MT_KIB) : MT_ABSENT;
    return mt_subtract((int64_t)sysconf(_SC_PHYS_PAGES) * getpagesize(), available);
}
