/* What limits memory: the machine, and control groups of either version. Anything unreadable is
 * MT_ABSENT. Nothing here allocates. */
#ifndef MEMTRACK_BASE_LIMITS_H
#define MEMTRACK_BASE_LIMITS_H

#include <sys/types.h>

#include "base/numbers.h"

enum { MT_MOST_CGROUPS = 4, MT_CGROUP_PATH_SIZE = 512 };

/* A control group with a limit. */
typedef struct {
    uint64_t id;   /* its folder's inode, which is the same in every namespace */
    int64_t bytes; /* the lower of memory.max and memory.high, where the kernel throttles */
    bool is_version_1;
    char path[MT_CGROUP_PATH_SIZE]; /* as in /proc/PID/cgroup */
} mt_cgroup;

int64_t mt_machine_bytes(void);

/* What the machine could not give to a new process: all but free memory and caches. */
int64_t mt_machine_used_bytes(void);

/* The groups around a process that allow less than the machine has, lowest first. Returns how
 * many. A `pid` of 0 is this process. */
int mt_cgroups_of(pid_t pid, mt_cgroup groups[MT_MOST_CGROUPS]);

/* What everything in the group uses, apart from caches. */
int64_t mt_cgroup_used_bytes(const mt_cgroup *group);

typedef struct {
    int64_t limit_bytes, free_bytes;
} mt_room;

/* The smallest limit and the least free memory, over the machine and this process's groups. */
mt_room mt_own_room(void);

#endif
