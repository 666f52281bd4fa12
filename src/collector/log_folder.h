/* A folder of per-child logs, which the collector keeps within bounds. */
#ifndef MEMTRACK_COLLECTOR_LOG_FOLDER_H
#define MEMTRACK_COLLECTOR_LOG_FOLDER_H

#include <sys/types.h>

#include <apr_pools.h>

#include "model/measures.h"

#define MT_PID_MARK "%P"
#define MT_ROTATED_SUFFIX ".1"

enum {
    MT_CHILD_LOG_BYTES = 4 << 20,  /* then it is rotated, replacing the one rotated before */
    MT_ENDED_LOG_BYTES = 64 << 20, /* of children that have gone, the newest files stay */
    MT_ENDED_LOG_FILES = 128
};

typedef struct {
    const char *path;
    const char *prefix, *suffix; /* a file's name, around its pid */
    int descriptor;              /* -1 where the collector opens the folder with its own rights */
    bool has_new_file;
} mt_log_folder;

/* In the parent. `pattern` is an absolute path with MT_PID_MARK in its last part. The folder is
 * made if it is missing, and only then given to the children's user. The descriptor is closed with
 * `pool`. */
apr_status_t mt_log_folder_prepare(mt_log_folder *folder, const char *pattern, uid_t user,
                                   gid_t group, apr_pool_t *pool);

/* The rest is for the collector only, since root never opens or deletes anything inside. */

/* Opens a child's file for appending, after moving a full one aside. -1 and errno on failure. */
int mt_log_folder_open(mt_log_folder *folder, int64_t pid);

/* Removes the oldest files of ended children, if a file has been begun since the last call. */
void mt_log_folder_prune(mt_log_folder *folder, apr_pool_t *pool);

#endif
