/* What the kernel says about processes and the machine. Anything unreadable is MT_ABSENT. */
#ifndef MEMTRACK_BASE_PROCESS_H
#define MEMTRACK_BASE_PROCESS_H

#include <sys/resource.h>
#include <sys/types.h>

#include "base/numbers.h"

/* A process's memory. All three are MT_ABSENT where it cannot be read. */
typedef struct {
    int64_t rss_bytes;
    int64_t anon_bytes; /* resident and not backed by a file or shared */
    int64_t vsize_bytes;
} mt_process_size;

enum { MT_PROC_TEXT_SIZE = 2048 };

/* The start of /proc/PID/NAME, terminated, and its length. Empty on any failure. */
size_t mt_proc_read(pid_t pid, const char *name, char text[MT_PROC_TEXT_SIZE]);

/* Opens this process's figures, in the child: the parent's descriptor would report the parent.
 * Returns 0, or an errno. */
int mt_process_open(void);

/* This process, in about 2 µs. It allocates nothing, so a probe may call it. */
mt_process_size mt_process_own_size(void);

/* What this process has mapped privately and for writing, be it resident, swapped or untouched. */
int64_t mt_process_own_data_bytes(void);

/* The highest anonymous size that this process has had (RUSAGE_SELF), or any of the children that
 * it has reaped (RUSAGE_CHILDREN). `size` is one that the process has had, for its other pages. */
int64_t mt_process_most_anon_bytes(int who, mt_process_size size);

/* By how much a resident size can lag: Linux counts pages in batches. */
int64_t mt_process_batch_bytes(void);

/* Any process. One that has exited, even if it is not yet reaped, has no size. */
mt_process_size mt_process_size_of(pid_t pid);

/* Takes milliseconds for a big process, and needs the right to trace it. */
int64_t mt_process_pss_bytes(pid_t pid);

/* The lower of the machine's memory and our cgroup's limit. `source` says which. */
int64_t mt_memory_limit_bytes(const char **source);

/* What the machine could not give to a new process: all but free memory and caches. */
int64_t mt_memory_used_bytes(void);

#endif
