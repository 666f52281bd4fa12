#include "collector/backends/processes.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <apr_strings.h>

#include "base/process.h"
#include "store/shared.h"

/* Field numbers in /proc/PID/stat, from 0 after the command; and one in statm. */
enum { STAT_PARENT = 1, STAT_SESSION = 3, STAT_BIRTH = 19, STAT_VSIZE = 20, STATM_CODE = 3 };

/* Zero if there are fewer words. */
static int64_t number_at(const char *words, int place)
{
    for (; words && place > 0; place--) {
        words = strchr(words + 1, ' ');
    }
    return words ? strtoll(words, NULL, 10) : 0;
}

bool mt_process_read(pid_t pid, mt_process *process)
{
    char text[MT_PROC_TEXT_SIZE];
    mt_proc_read(pid, "stat", text);
    char *command = strchr(text, '('), *end = strrchr(text, ')');
    if (!command || end < command || number_at(end + 1, STAT_VSIZE) <= 0) {
        return false;
    }
    *end++ = '\0';
    *process = (mt_process){pid, (pid_t)number_at(end, STAT_PARENT),
                            (pid_t)number_at(end, STAT_SESSION), number_at(end, STAT_BIRTH), ""};
    apr_cpystrn(process->command, command + 1, sizeof process->command);
    return true;
}

mt_list *mt_processes_read(apr_pool_t *pool)
{
    mt_list *all = apr_array_make(pool, 1, sizeof(mt_process));
    DIR *folder = opendir("/proc");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        mt_process process;
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && mt_process_read(pid, &process) &&
            strcmp(process.command, MT_COPY_NAME) != 0) {
            APR_ARRAY_PUSH(all, mt_process) = process;
        }
    }
    if (folder) {
        closedir(folder);
    }
    return all;
}

int64_t mt_process_since(const mt_process *process, apr_time_t now)
{
    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    return apr_time_sec(now) - (uptime.tv_sec - process->birth_tick / sysconf(_SC_CLK_TCK));
}

/* What follows the label in /proc/PID/status, or NULL. */
static const char *status_line(pid_t pid, const char *label, char text[MT_PROC_TEXT_SIZE])
{
    mt_proc_read(pid, "status", text);
    const char *line = strstr(text, label);
    return line ? line + strlen(label) : NULL;
}

uid_t mt_process_user(pid_t pid, uid_t otherwise)
{
    char text[MT_PROC_TEXT_SIZE];
    const char *line = status_line(pid, "\nUid:", text);
    return line ? (uid_t)strtoul(line, NULL, 10) : otherwise;
}

gid_t mt_process_group(pid_t pid)
{
    char text[MT_PROC_TEXT_SIZE];
    const char *line = status_line(pid, "\nGid:", text);
    return line ? (gid_t)strtoul(line, NULL, 10) : (gid_t)-1;
}

bool mt_process_is_in_group(pid_t pid, gid_t group)
{
    char text[MT_PROC_TEXT_SIZE], *end;
    for (const char *at = status_line(pid, "\nGroups:", text); at; at = end == at ? NULL : end) {
        if (strtoul(at, &end, 10) == group && end != at) {
            return true;
        }
    }
    return mt_process_group(pid) == group;
}

const char *mt_process_title(pid_t pid, apr_pool_t *pool)
{
    char text[MT_PROC_TEXT_SIZE];
    size_t length = mt_proc_read(pid, "cmdline", text);
    while (length && (!text[length - 1] || text[length - 1] == ' ')) {
        text[--length] = '\0';
    }
    for (size_t i = 0; i < length; i++) {
        text[i] = (char)(text[i] ? text[i] : ' ');
    }
    return MT_SHARED_TEXT(pool, text);
}

/* Only its owner may read /proc/PID/exe, but anybody may read the size of the program's code. */
static int64_t code_pages(pid_t pid)
{
    char text[MT_PROC_TEXT_SIZE];
    return mt_proc_read(pid, "statm", text) ? number_at(text, STATM_CODE) : 0;
}

bool mt_processes_are_alike(pid_t one, pid_t other)
{
    return code_pages(one) == code_pages(other);
}
