#include "collector/code_files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <apr_strings.h>

#include "base/hash.h"

/* Hashing blocks the collector, so a larger file is compared by its ctime alone. */
static const int64_t MOST_HASHED_BYTES = 32 * MT_MIB;

void mt_code_file_watch(mt_code_file *file, const char *path)
{
    if (path && *path == '/' && strncmp(file->path, path, sizeof file->path) != 0) {
        *file = (mt_code_file){0};
        apr_cpystrn(file->path, path, sizeof file->path);
    }
}

/* Capistrano and its like leave APP/releases/N as it is, and point APP/current at a new one. */
static bool find_deployed(const char **path, struct stat *status, apr_pool_t *pool)
{
    static const char releases[] = "/releases/";
    const char *folder = strstr(*path, releases);
    const char *rest = folder ? strchr(folder + strlen(releases), '/') : NULL;
    if (rest) {
        const char *current =
            apr_psprintf(pool, "%.*s/current%s", (int)(folder - *path), *path, rest);
        if (stat(current, status) == 0) {
            *path = current;
            return true;
        }
    }
    return stat(*path, status) == 0;
}

/* 0 if it cannot be read. */
static uint64_t hash_content(const char *path, const struct stat *status)
{
    bool is_fit = S_ISREG(status->st_mode) && status->st_size <= MOST_HASHED_BYTES;
    int descriptor = is_fit ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
    if (descriptor < 0) {
        return 0;
    }
    char block[16 * MT_KIB];
    uint64_t hash = 1;
    ssize_t size = 0;
    for (int64_t left = status->st_size;
         left > 0 && (size = read(descriptor, block, sizeof block)) > 0; left -= size) {
        hash = mt_hash(hash, block, (size_t)size);
    }
    close(descriptor);
    return size < 0 ? 0 : hash;
}

apr_time_t mt_code_file_check(mt_code_file *file, apr_time_t now, apr_pool_t *pool)
{
    /* Only terminated: it is never shown, and MT_SHARED_TEXT would spoil a name outside ASCII. */
    const char *path = apr_pstrndup(pool, file->path, sizeof file->path - 1);
    struct stat status;
    if (!find_deployed(&path, &status, pool)) {
        if (errno == ENOENT && file->status_time) {
            file->status_time = file->hash = 0;
            file->changed_at = now;
        }
        return file->changed_at;
    }
    /* ctime, since a deploy can set mtime back. */
    apr_time_t status_time = apr_time_make(status.st_ctim.tv_sec, status.st_ctim.tv_nsec / 1000);
    if (status_time != file->status_time) {
        uint64_t hash = hash_content(path, &status);
        file->changed_at = hash && hash == file->hash ? file->changed_at : status_time;
        file->hash = hash;
        file->status_time = status_time;
    }
    return file->changed_at;
}
