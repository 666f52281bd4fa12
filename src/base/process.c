#include "base/process.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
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

size_t mt_kernel_text_read(const char *path, char text[MT_PROC_TEXT_SIZE])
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
    return mt_kernel_text_read(path, text);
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
    /* Up to Linux 6.1, each thread flushes its RSS count after 64 faults. Later kernels count per
     * CPU, in batches of max(32, 2 * CPUs) pages. */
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

int64_t mt_number_after(char *text, const char *label, int64_t unit)
{
    char *found = strstr(text, label);
    if (!found) {
        return MT_ABSENT;
    }
    found += strlen(label);
    found += strspn(found, " \t");
    return isdigit((unsigned char)*found) ? next_bytes(&found, unit) : MT_ABSENT;
}

int64_t mt_process_pss_bytes(pid_t pid)
{
    char text[TEXT_SIZE];
    mt_proc_read(pid, "smaps_rollup", text);
    return mt_number_after(text, "\nPss:", MT_KIB);
}

mt_process_past mt_process_past_of(pid_t pid)
{
    char text[TEXT_SIZE];
    mt_proc_read(pid, "status", text);
    int64_t shared = mt_add(mt_number_after(text, "\nRssFile:", MT_KIB),
                            mt_number_after(text, "\nRssShmem:", MT_KIB));
    const char *caught = strstr(text, "\nSigCgt:");
    return (mt_process_past){mt_subtract(mt_number_after(text, "\nVmHWM:", MT_KIB), shared),
                             caught ? strtoull(strchr(caught, ':') + 1, NULL, 16) : 0};
}
