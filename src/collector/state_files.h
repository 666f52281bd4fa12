/* The state file and the hours file beside it, as the collector and the status handler use them. */
#ifndef MEMTRACK_COLLECTOR_STATE_FILES_H
#define MEMTRACK_COLLECTOR_STATE_FILES_H

#include "collector/folder.h"
#include "format/hours.h"
#include "model/snapshot.h"

/* A file that cannot be understood is renamed to its name, this, and the time in seconds. */
#define MT_UNREAD_INFIX ".unread-"

typedef struct {
    mt_folder folder;
    const char *name, *hours_name;
    int64_t pid, since; /* the present run's */
} mt_state_place;

/* `folder` is from mt_folder_open in each of these. */

/* Sets `runs` to those before the present one, newest first; to none if there is no file. For a
 * file that can be read but not understood, it succeeds and sets `problem`. */
apr_status_t mt_state_load(const mt_state_place *place, int folder, apr_pool_t *pool,
                           mt_list **runs, const char **problem);

/* Replaces the file atomically, by a rename. */
apr_status_t mt_state_save(const mt_state_place *place, int folder, const mt_list *runs,
                           apr_pool_t *pool);

/* Marks the present run in the file as stopped at `time`. Its other figures stay as last saved. */
apr_status_t mt_state_mark_stopped(const mt_state_place *place, int folder, int64_t time,
                                   apr_pool_t *pool);

/* A descriptor, or -1 and errno. With `writes` it takes a lock that stands for both files. Another
 * server then gets EBUSY, whether it reads or writes. */
int mt_state_open_hours(const mt_state_place *place, int folder, bool writes);

/* Sets `troubled_since` of the first routes that lack it, for their trouble at `until`. */
void mt_state_date_troubles(const mt_hours *hours, mt_list *routes, int64_t until);

#endif
