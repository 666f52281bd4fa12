#include "collector/log_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <apr_lib.h>
#include <apr_strings.h>
#include <apr_tables.h>

/* How often a folder that is full is looked at again. */
static const apr_interval_time_t RETRY_AFTER = 10 * APR_USEC_PER_SEC;

apr_status_t mt_log_folder_prepare(mt_log_folder *folder, const char *pattern, uid_t user,
                                   gid_t group, apr_pool_t *pool)
{
    const char *name = strrchr(pattern, '/') + 1, *mark = strstr(name, MT_PID_MARK);
    *folder = (mt_log_folder){.prefix = apr_pstrndup(pool, name, (size_t)(mark - name)),
                              .suffix = mark + strlen(MT_PID_MARK),
                              .descriptor = -1};
    return mt_folder_prepare(&folder->place, pattern, user, group, pool);
}

typedef struct {
    char name[NAME_MAX + 1];
    int64_t bytes, modified_nanos;
} ended_log;

/* 0 if the name is not one of ours. */
static long pid_in(const mt_log_folder *folder, const char *name)
{
    size_t prefix = strlen(folder->prefix), suffix = strlen(folder->suffix);
    if (strncmp(name, folder->prefix, prefix) != 0 || !apr_isdigit(name[prefix])) {
        return 0;
    }
    char *rest;
    long pid = strtol(name + prefix, &rest, 10);
    bool matches = !strncmp(rest, folder->suffix, suffix) &&
                   (!rest[suffix] || !strcmp(rest + suffix, MT_ROTATED_SUFFIX));
    return matches && pid <= INT_MAX ? pid : 0;
}

static int newest_first(const void *one, const void *other)
{
    int64_t a = ((const ended_log *)one)->modified_nanos;
    int64_t b = ((const ended_log *)other)->modified_nanos;
    return (a < b) - (a > b);
}

/* A pid that some other program has since been given counts as ended. */
static bool is_living_worker(long pid, mt_backends *backends)
{
    MT_EACH_WORKER (worker, backends) {
        if (MT_LOAD(mt_worker_slot(backends, worker)->pid) == pid) {
            return true;
        }
    }
    return getpgid((pid_t)pid) == getpgrp();
}

static void list_ended(const mt_log_folder *folder, DIR *listing, mt_backends *backends,
                       apr_array_header_t *logs)
{
    for (const struct dirent *entry; (entry = readdir(listing));) {
        long pid = pid_in(folder, entry->d_name);
        struct stat info;
        if (pid && !is_living_worker(pid, backends) &&
            !fstatat(folder->descriptor, entry->d_name, &info, AT_SYMLINK_NOFOLLOW)) {
            ended_log *log = apr_array_push(logs);
            apr_cpystrn(log->name, entry->d_name, sizeof log->name);
            log->bytes = info.st_size;
            log->modified_nanos = info.st_mtim.tv_sec * 1000000000LL + info.st_mtim.tv_nsec;
        }
    }
}

void mt_log_folder_prune(mt_log_folder *folder, mt_backends *backends, apr_pool_t *pool)
{
    if (!folder->has_new_file ||
        (folder->is_full && llabs(apr_time_now() - folder->prune_time) < RETRY_AFTER)) {
        return;
    }
    folder->has_new_file = folder->is_full = false;
    folder->prune_time = apr_time_now();
    int own = mt_folder_open(&folder->place); /* closedir closes it */
    DIR *listing = own < 0 ? NULL : fdopendir(own);
    if (listing) {
        apr_array_header_t *logs = apr_array_make(pool, 1, sizeof(ended_log));
        list_ended(folder, listing, backends, logs);
        qsort(logs->elts, (size_t)logs->nelts, sizeof(ended_log), newest_first);
        int64_t bytes = 0;
        for (int i = 0; i < logs->nelts; i++) {
            const ended_log *log = &APR_ARRAY_IDX(logs, i, ended_log);
            bytes += log->bytes;
            if ((i >= MT_ENDED_LOG_FILES || bytes > MT_ENDED_LOG_BYTES) &&
                unlinkat(folder->descriptor, log->name, 0) && errno != ENOENT && errno != EISDIR) {
                folder->refusal = errno;
                folder->is_full = true;
            }
        }
    }
    if (own >= 0) {
        listing ? closedir(listing) : close(own);
    }
}

int mt_log_folder_open(mt_log_folder *folder, int64_t pid)
{
    if (folder->descriptor < 0 && (folder->descriptor = mt_folder_open(&folder->place)) < 0) {
        return -1;
    }
    char name[NAME_MAX + 1], rotated[NAME_MAX + 1];
    apr_snprintf(name, sizeof name, "%s%ld%s", folder->prefix, (long)pid, folder->suffix);
    struct stat info;
    if (fstatat(folder->descriptor, name, &info, AT_SYMLINK_NOFOLLOW)) {
        folder->has_new_file = true;
        if (folder->is_full) {
            errno = folder->refusal;
            return -1;
        }
    }
    else if (info.st_size >= MT_CHILD_LOG_BYTES) {
        apr_snprintf(rotated, sizeof rotated, "%s" MT_ROTATED_SUFFIX, name);
        if (renameat(folder->descriptor, name, folder->descriptor, rotated)) {
            folder->refusal = errno;
            return -1;
        }
    }
    return openat(folder->descriptor, name,
                  O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, MT_FILE_MODE);
}
