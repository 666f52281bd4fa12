#include "base/limits.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "base/process.h"

enum { PATH_SIZE = MT_CGROUP_PATH_SIZE + 64 };

static void locate(const mt_cgroup *group, const char *name, char path[PATH_SIZE])
{
    (void)snprintf(path, PATH_SIZE, "/sys/fs/cgroup%s%s/%s", group->is_version_1 ? "/memory" : "",
                   group->path, name);
}

/* The number after `label` in one of the group's files. */
static int64_t read_number(const mt_cgroup *group, const char *name, const char *label)
{
    char path[PATH_SIZE], text[MT_PROC_TEXT_SIZE];
    locate(group, name, path);
    mt_kernel_text_read(path, text);
    return mt_number_after(text, label, 1);
}

static int64_t cached_bytes(const mt_cgroup *group)
{
    const char *const labels[2][2] = {{"\nactive_file", "\ninactive_file"},
                                      {"\ntotal_active_file", "\ntotal_inactive_file"}};
    return mt_add(read_number(group, "memory.stat", labels[group->is_version_1][0]),
                  read_number(group, "memory.stat", labels[group->is_version_1][1]));
}

int64_t mt_machine_bytes(void)
{
    struct sysinfo machine;
    return sysinfo(&machine) ? MT_ABSENT : (int64_t)machine.totalram * machine.mem_unit;
}

/* systemd's ProcSubset hides meminfo. The system call then tells what is free, and the root of the
 * control groups what is cache. Where that is hidden too, the page cache counts as used. */
static int64_t available_bytes(void)
{
    char text[MT_PROC_TEXT_SIZE];
    mt_kernel_text_read("/proc/meminfo", text);
    int64_t available = mt_number_after(text, "\nMemAvailable:", MT_KIB);
    struct sysinfo machine;
    if (available != MT_ABSENT || sysinfo(&machine)) {
        return available;
    }
    int64_t cached = mt_max(cached_bytes(&(mt_cgroup){.is_version_1 = false}),
                            cached_bytes(&(mt_cgroup){.is_version_1 = true}));
    return mt_add((int64_t)machine.freeram * machine.mem_unit,
                  mt_max(cached, (int64_t)machine.bufferram * machine.mem_unit));
}

int64_t mt_machine_used_bytes(void)
{
    return mt_subtract(mt_machine_bytes(), available_bytes());
}

int64_t mt_cgroup_used_bytes(const mt_cgroup *group)
{
    const char *name = group->is_version_1 ? "memory.usage_in_bytes" : "memory.current";
    return mt_subtract(read_number(group, name, ""), mt_max(cached_bytes(group), 0));
}

/* A file without a limit reads "max", or a huge number. */
static int64_t lowered(int64_t bytes, const mt_cgroup *group, const char *name)
{
    int64_t limit = read_number(group, name, "");
    return limit > 0 ? mt_min(bytes, limit) : bytes;
}

/* Returns the new count. When the list is full, the highest limit drops out. */
static int insert(mt_cgroup groups[MT_MOST_CGROUPS], int count, const mt_cgroup *group)
{
    int place = count;
    for (; place > 0 && groups[place - 1].bytes > group->bytes; place--) {
        if (place < MT_MOST_CGROUPS) {
            groups[place] = groups[place - 1];
        }
    }
    if (place < MT_MOST_CGROUPS) {
        groups[place] = *group;
    }
    return count + (count < MT_MOST_CGROUPS);
}

/* From `path` up to the root. In a container only the root may exist. A path that leads above the
 * root is in another namespace, whose files cannot be reached. */
static int add_ancestors(mt_cgroup groups[MT_MOST_CGROUPS], int count, const char *path,
                         bool is_version_1)
{
    mt_cgroup group = {.is_version_1 = is_version_1};
    if (!strncmp(path, "/..", strlen("/..")) || strlen(path) >= sizeof group.path) {
        return count;
    }
    (void)snprintf(group.path, sizeof group.path, "%s", strcmp(path, "/") ? path : "");
    int64_t machine = mt_machine_bytes();
    for (char *end = strchr(group.path, '\0'); end; end = strrchr(group.path, '/')) {
        char folder[PATH_SIZE];
        struct stat status;
        *end = '\0';
        group.bytes = is_version_1
                          ? lowered(machine, &group, "memory.limit_in_bytes")
                          : lowered(lowered(machine, &group, "memory.max"), &group, "memory.high");
        locate(&group, "", folder);
        if (group.bytes < machine && !stat(folder, &status)) {
            group.id = status.st_ino;
            count = insert(groups, count, &group);
        }
    }
    return count;
}

int mt_cgroups_of(pid_t pid, mt_cgroup groups[MT_MOST_CGROUPS])
{
    char text[MT_PROC_TEXT_SIZE], *rest;
    int count = 0;
    if (pid) {
        mt_proc_read(pid, "cgroup", text);
    }
    else {
        mt_kernel_text_read("/proc/self/cgroup", text);
    }
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *version_1 = strstr(line, ":memory:");
        if (!strncmp(line, "0::", strlen("0::"))) {
            count = add_ancestors(groups, count, line + strlen("0::"), false);
        }
        else if (version_1) {
            count = add_ancestors(groups, count, version_1 + strlen(":memory:"), true);
        }
    }
    return count;
}

static int64_t least_known(int64_t one, int64_t other)
{
    return one == MT_ABSENT || other == MT_ABSENT ? mt_max(one, other) : mt_min(one, other);
}

mt_room mt_own_room(void)
{
    mt_cgroup groups[MT_MOST_CGROUPS];
    mt_room room = {.limit_bytes = mt_machine_bytes()};
    room.free_bytes = mt_subtract(room.limit_bytes, mt_machine_used_bytes());
    for (int i = mt_cgroups_of(0, groups); i--;) {
        room.limit_bytes = least_known(room.limit_bytes, groups[i].bytes);
        room.free_bytes = least_known(
            room.free_bytes, mt_subtract(groups[i].bytes, mt_cgroup_used_bytes(&groups[i])));
    }
    return room;
}
