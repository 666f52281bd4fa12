/* What /proc tells any user about other users' processes. */
#ifndef MEMTRACK_COLLECTOR_BACKENDS_PROCESSES_H
#define MEMTRACK_COLLECTOR_BACKENDS_PROCESSES_H

#include <sys/types.h>

#include "model/snapshot.h"

typedef struct {
    pid_t pid, parent, session;
    int64_t birth_tick; /* since the machine started */
    char command[16];
} mt_process;

/* False if it is hidden, or has ended or begun to. */
bool mt_process_read(pid_t pid, mt_process *process);

/* All that can be read, as mt_process, except the copies that workers fork for inspections. */
mt_list *mt_processes_read(apr_pool_t *pool);

/* Its start time, in Unix seconds. */
int64_t mt_process_since(const mt_process *process, apr_time_t now);

uid_t mt_process_user(pid_t pid, uid_t otherwise);

/* Its main group, or -1; and whether it has that one, or a supplementary one. */
gid_t mt_process_group(pid_t pid);
bool mt_process_is_in_group(pid_t pid, gid_t group);

/* Its command line with spaces between the words, as printable text. Servers put titles there. */
const char *mt_process_title(pid_t pid, apr_pool_t *pool);

/* Whether both run one program, as a server and its forked workers do. */
bool mt_processes_are_alike(pid_t one, pid_t other);

#endif
