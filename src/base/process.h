/* What the kernel says about processes. Anything unreadable is MT_ABSENT. */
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

/* The name of a short-lived copy that a worker makes of itself. It is no worker. */
#define MT_COPY_NAME "memtrack-copy"

enum { MT_PROC_TEXT_SIZE = 2048 };

/* The start of a file of /proc or /sys, terminated, and its length. Empty on any failure. */
size_t mt_kernel_text_read(const char *path, char text[MT_PROC_TEXT_SIZE]);

/* The number that follows `label` in such a text, times `unit`. */
int64_t mt_number_after(char *text, const char *label, int64_t unit);

/* mt_kernel_text_read for /proc/PID/NAME. */
size_t mt_proc_read(pid_t pid, const char *name, char text[MT_PROC_TEXT_SIZE]);

/* Opens this process's figures, in the child: the parent's descriptor would report the parent.
 * Returns 0, or an errno. */
int mt_process_open(void);

/* This process, in about 2 µs. It allocates nothing, so a probe may call it. */
mt_process_size mt_process_own_size(void);

/* What this process has mapped privately and for writing, be it resident, swapped or untouched. */
int64_t mt_process_own_data_bytes(void);

/* The peak anonymous size of this process (RUSAGE_SELF) or of its reaped children
 * (RUSAGE_CHILDREN): ru_maxrss less the file-backed and shared pages of `size`. */
int64_t mt_process_most_anon_bytes(int who, mt_process_size size);

/* By how much a resident size can lag: Linux counts pages in batches. */
int64_t mt_process_batch_bytes(void);

/* Any process. One that has exited, even if it is not yet reaped, has no size. */
mt_process_size mt_process_size_of(pid_t pid);

/* Takes milliseconds for a big process, and needs the right to trace it. */
int64_t mt_process_pss_bytes(pid_t pid);

typedef struct {
    int64_t most_anon_bytes; /* VmHWM - RssFile - RssShmem */
    uint64_t caught_signals; /* bit N - 1 is set if signal N has a handler */
} mt_process_past;

/* Any process of any user. */
mt_process_past mt_process_past_of(pid_t pid);

#endif
