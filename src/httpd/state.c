#include "httpd/state.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#include <apr_lib.h>
#include <unixd.h>

#include "collector/state.h"
#include "format/hours.h"
#include "format/state.h"
#include "httpd/logs.h"
#include "httpd/server.h"
#include "httpd/settings.h"
#include "model/schema.h"

#define DEFAULT_NAME "memtrack/" MT_STATE_NAME

static const char *off_notice; /* why it is off, unless that is on purpose */

static mt_state_place *own_place; /* mt_state, for closing */

static apr_status_t forget_place(void *unused)
{
    mt_state = own_place = NULL;
    return APR_SUCCESS;
}

void mt_state_close(void)
{
    if (own_place) {
        mt_folder_close(&own_place->folder);
    }
    forget_place(NULL);
}

void mt_state_prepare(server_rec *s, apr_pool_t *pconf)
{
    off_notice = NULL;
    const char *path = mt_global.state.target, *logs = mt_error_log_folder(s, pconf);
    if (mt_global.state.is_off) {
        return;
    }
    if (ap_unixd_config.chroot_dir) {
        off_notice = "MemTrackState is off, because its folder would lead out of ChrootDir.";
        return;
    }
    if (!path && !logs) {
        off_notice = "MemTrackState is off, because the ErrorLog beside which it would lie is not "
                     "a regular file. Give it a path.";
        return;
    }
    path = path ? path : apr_pstrcat(pconf, logs, DEFAULT_NAME, NULL);
    mt_state_place *place = apr_palloc(pconf, sizeof *place);
    const char *name = apr_filepath_name_get(path);
    *place = (mt_state_place){.name = name,
                              .hours_name = apr_pstrcat(pconf, name, MT_HOURS_SUFFIX, NULL),
                              .pid = getpid(),
                              .since = apr_time_sec(mt_shared->started)};
    apr_status_t status = mt_folder_prepare(&place->folder, path, ap_unixd_config.user_id,
                                            ap_unixd_config.group_id, pconf);
    if (status) {
        off_notice = apr_psprintf(pconf, "MemTrackState is off: cannot make %s (%pm).",
                                  place->folder.path, &status);
        ap_log_error(APLOG_MARK, APLOG_WARNING, 0, s, "%s", off_notice);
        return;
    }
    mt_state = own_place = place;
    apr_pool_cleanup_register(pconf, NULL, forget_place, apr_pool_cleanup_null);
}

typedef struct {
    int folder, hours_file;
    mt_hours *hours; /* NULL if there are none */
} open_files;

/* False, with nothing left open, if there are no files of this server's. */
static bool open_both(open_files *files, apr_pool_t *pool)
{
    if (!mt_state || (files->folder = mt_folder_open(&mt_state->folder)) < 0) {
        return false;
    }
    files->hours_file = mt_state_open_hours(mt_state, files->folder, false);
    if (files->hours_file < 0 && errno == EBUSY) {
        close(files->folder);
        return false;
    }
    const char *problem;
    files->hours = files->hours_file < 0 ? NULL : mt_hours_open(pool, files->hours_file, &problem);
    return true;
}

static void close_both(const open_files *files)
{
    close(files->folder);
    if (files->hours_file >= 0) {
        close(files->hours_file);
    }
}

/* The collector renames a file that it cannot read to NAME.unread-TIME, and starts a new one. */
static void add_damage_notices(int folder, mt_list **notices, apr_pool_t *pool)
{
    struct dirent **entries;
    int count = scandirat(folder, ".", &entries, NULL, NULL);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name, *mark = strstr(name, MT_UNREAD_INFIX);
        if (mark && !strncmp(name, mt_state->name, strlen(mt_state->name)) &&
            apr_atoi64(mark + strlen(MT_UNREAD_INFIX)) >= mt_state->since) {
            mt_notice_add(
                pool, notices, "state",
                apr_psprintf(
                    pool,
                    "A file of MemTrackState could not be read, so what it told of earlier runs is "
                    "missing. It is set aside as %s. The error log says why.",
                    mt_shared_text(pool, name, strlen(name) + 1)));
        }
        free(entries[i]);
    }
    if (count >= 0) {
        free((void *)entries);
    }
}

void mt_state_recall(mt_snapshot *snapshot, apr_pool_t *pool)
{
    const char *notice = off_notice;
    if (mt_segment_was_said(mt_shared, MT_ONCE_STATE, mt_mpm_number(AP_MPMQ_GENERATION))) {
        notice = "MemTrackState could not be saved; the error log says why.";
    }
    if (notice) {
        mt_notice_add(pool, &snapshot->server.notices, "state",
                      mt_shared_text(pool, notice, strlen(notice) + 1));
    }
    open_files files;
    if (open_both(&files, pool)) {
        const char *problem; /* ignored: the collector logs it */
        mt_state_load(mt_state, files.folder, pool, &snapshot->previous_runs, &problem);
        add_damage_notices(files.folder, &snapshot->server.notices, pool);
        if (files.hours) {
            mt_state_date_troubles(files.hours, snapshot->routes, snapshot->server.time);
            /* The collector saves earlier runs with their dates, but may not have yet. */
            if (mt_length(snapshot->previous_runs)) {
                const mt_run *last = mt_list_item(snapshot->previous_runs, 0);
                mt_state_date_troubles(files.hours, last->routes, last->until);
            }
        }
        close_both(&files);
    }
}

void mt_state_recall_hours(mt_snapshot *snapshot, const char *route_id, apr_pool_t *pool)
{
    open_files files;
    if (route_id && open_both(&files, pool)) {
        MT_EACH (mt_route, route, files.hours ? snapshot->routes : NULL) {
            route->hours = strcmp(route->id, route_id) ? NULL : mt_hours_of(files.hours, route_id);
        }
        close_both(&files);
    }
}
