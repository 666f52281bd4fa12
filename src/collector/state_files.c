#include "collector/state_files.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <apr_strings.h>

#include "format/state.h"
#include "model/runs.h"

/* Each takes up to 720 small reads. */
enum { MOST_DATED_ROUTES = 20 };

static int close_and_fail(int descriptor, int error)
{
    close(descriptor);
    errno = error;
    return -1;
}

/* A device, a link or a pipe is neither read nor replaced. */
static int open_regular(int folder, const char *name, int flags)
{
    int descriptor =
        openat(folder, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, MT_FILE_MODE);
    struct stat info;
    return descriptor < 0 || (!fstat(descriptor, &info) && S_ISREG(info.st_mode))
               ? descriptor
               : close_and_fail(descriptor, EINVAL);
}

static bool is_present_run(const mt_state_place *place, const mt_run *run)
{
    return run->pid == place->pid && run->since == place->since;
}

static apr_status_t read_runs(const mt_state_place *place, int folder, apr_pool_t *pool,
                              mt_list **runs, const char **problem)
{
    *runs = NULL;
    *problem = NULL;
    int file = open_regular(folder, place->name, O_RDONLY);
    if (file < 0) {
        return errno == ENOENT ? APR_SUCCESS : errno;
    }
    size_t size = (size_t)mt_min(mt_max(lseek(file, 0, SEEK_END), 0), MT_STATE_BYTES + 1);
    char *bytes = apr_palloc(pool, size);
    ssize_t length = pread(file, bytes, size, 0);
    apr_status_t status = length < 0 ? errno : APR_SUCCESS;
    close(file);
    *problem = status ? NULL : mt_state_read(pool, bytes, (size_t)length, runs);
    return status;
}

apr_status_t mt_state_load(const mt_state_place *place, int folder, apr_pool_t *pool,
                           mt_list **runs, const char **problem)
{
    mt_list *all;
    apr_status_t status = read_runs(place, folder, pool, &all, problem);
    *runs = apr_array_make(pool, mt_length(all), sizeof(mt_run));
    MT_EACH (const mt_run, run, all) {
        if (!is_present_run(place, run)) {
            APR_ARRAY_PUSH(*runs, mt_run) = *run;
        }
    }
    return status;
}

/* No fsync, which would delay the logs. The usual failure is a killed server, not a lost
 * machine. */
apr_status_t mt_state_save(const mt_state_place *place, int folder, const mt_list *runs,
                           apr_pool_t *pool)
{
    const char *draft = apr_pstrcat(pool, place->name, ".new", NULL);
    const char *text = mt_state_write(pool, runs);
    int file = open_regular(folder, draft, O_WRONLY | O_CREAT | O_TRUNC);
    if (file < 0) {
        return errno;
    }
    errno = ENOSPC; /* for a short write */
    bool is_written = write(file, text, strlen(text)) == (ssize_t)strlen(text);
    apr_status_t status = is_written ? APR_SUCCESS : errno;
    if ((close(file) || (is_written && renameat(folder, draft, folder, place->name))) && !status) {
        status = errno;
    }
    if (status) {
        unlinkat(folder, draft, 0);
    }
    return status;
}

apr_status_t mt_state_mark_stopped(const mt_state_place *place, int folder, int64_t time,
                                   apr_pool_t *pool)
{
    mt_list *runs;
    const char *problem;
    apr_status_t status = read_runs(place, folder, pool, &runs, &problem);
    MT_EACH (mt_run, run, runs) {
        if (is_present_run(place, run)) {
            run->ended = MT_STOPPED;
            run->until = time;
            run->running = NULL;
            return mt_state_save(place, folder, runs, pool);
        }
    }
    return status;
}

int mt_state_open_hours(const mt_state_place *place, int folder, bool writes)
{
    int file = open_regular(folder, place->hours_name, writes ? O_RDWR | O_CREAT : O_RDONLY);
    if (file < 0) {
        return -1;
    }
    /* Where a file system has no locks, two servers are the operator's risk. */
    struct flock lock = {.l_type = F_WRLCK};
    bool is_taken = writes ? fcntl(file, F_SETLK, &lock) && (errno == EAGAIN || errno == EACCES)
                           : !fcntl(file, F_GETLK, &lock) && lock.l_type != F_UNLCK &&
                                 (lock.l_pid <= 0 || getpgid(lock.l_pid) != getpgrp());
    return is_taken ? close_and_fail(file, EBUSY) : file;
}

void mt_state_date_troubles(const mt_hours *hours, mt_list *routes, int64_t until)
{
    static const mt_verdict troubles[] = {MT_GROWING, MT_SPIKE};
    int dated = 0;
    for (size_t i = 0; i < MT_COUNT_OF(troubles); i++) {
        MT_EACH (mt_route, route, routes) {
            if (route->verdict == troubles[i] && route->id && route->troubled_since == MT_ABSENT &&
                dated++ < MOST_DATED_ROUTES) {
                route->troubled_since =
                    mt_troubled_since(mt_hours_of(hours, route->id), route->verdict, until);
            }
        }
    }
}
