#include "collector/folder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <apr_strings.h>

#include "base/numbers.h"

enum { FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC, FOLDER_MODE = 0750 };

void mt_folder_close(mt_folder *folder)
{
    if (folder->descriptor >= 0) {
        close(folder->descriptor);
        folder->descriptor = -1;
    }
}

static apr_status_t close_folder(void *folder)
{
    mt_folder_close(folder);
    return APR_SUCCESS;
}

/* Whether this is still the folder that mkdir made, with mode 0. Where others can write to its
 * parent, it may have been swapped since. */
static bool is_fresh(int descriptor)
{
    struct stat info;
    return !fstat(descriptor, &info) && info.st_uid == geteuid() && !(info.st_mode & 07777);
}

apr_status_t mt_folder_prepare(mt_folder *folder, const char *file, uid_t user, gid_t group,
                               apr_pool_t *pool)
{
    size_t length = (size_t)mt_max(strrchr(file, '/') - file, 1);
    *folder = (mt_folder){apr_pstrndup(pool, file, length), -1};
    bool is_root = geteuid() == 0;
    bool is_made = mkdir(folder->path, is_root ? 0 : FOLDER_MODE) == 0;
    if (!is_made && errno != EEXIST) {
        return errno;
    }
    int descriptor = is_root ? open(folder->path, FOLDER_FLAGS | O_NOFOLLOW) : -1;
    if (descriptor < 0) {
        return APR_SUCCESS;
    }
    /* The mode first: without CAP_FOWNER, root cannot change it on another's folder. */
    struct stat info;
    bool is_theirs = is_made && is_fresh(descriptor)
                         ? !fchmod(descriptor, FOLDER_MODE) && !fchown(descriptor, user, group)
                         : !fstat(descriptor, &info) && info.st_uid == user;
    if (!is_theirs) {
        close(descriptor);
        return APR_SUCCESS;
    }
    folder->descriptor = descriptor;
    apr_pool_cleanup_register(pool, folder, close_folder, apr_pool_cleanup_null);
    return APR_SUCCESS;
}

int mt_folder_open(const mt_folder *folder)
{
    return folder->descriptor < 0 ? open(folder->path, FOLDER_FLAGS)
                                  : openat(folder->descriptor, ".", FOLDER_FLAGS);
}
