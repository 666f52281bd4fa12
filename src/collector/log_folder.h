/* A folder of per-child logs, which the collector keeps within bounds. */
#ifndef MEMTRACK_COLLECTOR_LOG_FOLDER_H
#define MEMTRACK_COLLECTOR_LOG_FOLDER_H

#include <apr_time.h>

#include "collector/folder.h"
#include "base/measures.h"
#include "store/backends.h"

#define MT_PID_MARK "%P"
#define MT_ROTATED_SUFFIX ".1"

enum {
    MT_CHILD_LOG_BYTES = 4 << 20,  /* then it is rotated, replacing the one rotated before */
    MT_ENDED_LOG_BYTES = 64 << 20, /* of workers that have gone, the newest files stay */
    MT_ENDED_LOG_FILES = 128
};

typedef struct {
    mt_folder place;
    const char *prefix, *suffix; /* a file's name, around its pid */
    int descriptor;              /* the collector's own; -1 until it has one */
    bool has_new_file;
    /* Why an old file could not be renamed or deleted, as under RHEL's SELinux policy. The bounds
     * hold all the same: while there are too many files, no new one is begun. */
    apr_status_t refusal;
    bool is_full;
    apr_time_t prune_time;
} mt_log_folder;

/* In the parent. `pattern` is an absolute path with MT_PID_MARK in its last part. */
apr_status_t mt_log_folder_prepare(mt_log_folder *folder, const char *pattern, uid_t user,
                                   gid_t group, apr_pool_t *pool);

/* Opens a child's file for appending, after moving a full one aside. -1 and errno on failure. */
int mt_log_folder_open(mt_log_folder *folder, int64_t pid);

/* Removes the oldest files of workers that have ended, if a file has been begun since the last
 * call. `backends` tells which workers outside httpd still live. */
void mt_log_folder_prune(mt_log_folder *folder, mt_backends *backends, apr_pool_t *pool);

#endif
