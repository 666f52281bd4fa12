/* A folder in which the collector writes, through a descriptor that the parent opened, since its
 * user may not enter the folders above, such as Debian's log folder. Root never opens or deletes
 * anything inside. */
#ifndef MEMTRACK_COLLECTOR_FOLDER_H
#define MEMTRACK_COLLECTOR_FOLDER_H

#include <sys/types.h>

#include <apr_pools.h>

enum { MT_FILE_MODE = 0640 };

typedef struct {
    const char *path;
    int descriptor; /* -1 if the user must open the path itself */
} mt_folder;

/* In the parent, for the folder of `file`, an absolute path. It is made if it is missing, and only
 * in that case handed to the user with chown. The descriptor is closed with `pool`. */
apr_status_t mt_folder_prepare(mt_folder *folder, const char *file, uid_t user, gid_t group,
                               apr_pool_t *pool);

/* Closes that descriptor now. */
void mt_folder_close(mt_folder *folder);

/* As that user: a descriptor for the caller to close, or -1 and errno. */
int mt_folder_open(const mt_folder *folder);

#endif
