#include "httpd/logs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <apr_portable.h>
#include <unixd.h>

#include "format/gcstat.h"
#include "format/url_log.h"
#include "httpd/settings.h"
#include "httpd/server.h"
#include "model/schema.h"
#include "collector/logs.h"
#include "format/record_message.h"
#include "httpd/messages.h"

_Static_assert((int)MT_GCSTAT_LINE_SIZE <= MT_LOG_LINE_SIZE &&
                   (int)MT_URL_LOG_LINE_SIZE <= MT_LOG_LINE_SIZE,
               "a line fits its buffer");

typedef struct {
    const char *directive, *default_name;
    const mt_log_setting *setting;
    mt_once_topic topic;
    mt_log formats;
} log_choice;

static const log_choice CHOICES[MT_LOG_KINDS] = {
    [MT_GCSTAT_LOG] = {"MemTrackGcstatLog",
                       "memtrack/gcstat.%P.log",
                       &mt_global.gcstat_log,
                       MT_ONCE_GCSTAT_LOG,
                       {.format_header = mt_gcstat_header, .format_line = mt_gcstat_line}},
    [MT_URL_LOG] = {"MemTrackUrlLog",
                    "memtrack_urls.log",
                    &mt_global.url_log,
                    MT_ONCE_URL_LOG,
                    {.format_line = mt_url_log_line}}};

/* Why each is off, unless that is on purpose. */
static const char *off_notices[MT_LOG_KINDS];

static piped_log *pipes[MT_LOG_KINDS]; /* NULL unless it goes to a program */

const char *mt_error_log_folder(server_rec *s, apr_pool_t *pool)
{
    const char *path = s->error_fname ? ap_server_root_relative(pool, s->error_fname) : NULL;
    struct stat info;
    if (!path || stat(path, &info) || !S_ISREG(info.st_mode) ||
        !strncmp(path, "/proc/", strlen("/proc/")) ||
        !strncmp(path, "/dev/std", strlen("/dev/std")) ||
        !strncmp(path, "/dev/fd/", strlen("/dev/fd/"))) {
        return NULL;
    }
    return ap_make_dirstr_parent(pool, path);
}

void mt_logs_close(void)
{
    for (mt_log_kind kind = 0; kind < MT_LOG_KINDS; kind++) {
        mt_log *log = mt_log_uses[kind].log;
        if (!log) {
            continue;
        }
        if (pipes[kind]) {
            apr_file_close(ap_piped_log_read_fd(pipes[kind]));
            apr_file_close(ap_piped_log_write_fd(pipes[kind]));
        }
        else if (log->folder) {
            mt_folder_close(&log->folder->place);
        }
        else if (log->descriptor >= 0) {
            close(log->descriptor);
        }
        log->descriptor = -1;
        pipes[kind] = NULL;
    }
}

/* httpd closes the pipes itself. */
static apr_status_t end_logs(void *unused)
{
    for (mt_log_kind kind = 0; kind < MT_LOG_KINDS; kind++) {
        mt_log *log = mt_log_uses[kind].log;
        if (log && !pipes[kind] && log->descriptor >= 0) {
            close(log->descriptor);
        }
        mt_log_uses[kind].log = NULL;
        pipes[kind] = NULL;
    }
    return APR_SUCCESS;
}

/* Root opens it and the children inherit it, so a link that they could have made is refused. */
static apr_status_t open_file(mt_log *log, const char *path, apr_pool_t *pool)
{
    struct stat folder;
    bool is_theirs = geteuid() == 0 && !stat(ap_make_dirstr_parent(pool, path), &folder) &&
                     folder.st_uid == ap_unixd_config.user_id;
    /* Without NONBLOCK, a named pipe that nobody reads would hang the start. */
    int flags = O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC;
    log->descriptor = open(path, is_theirs ? flags | O_NOFOLLOW : flags, MT_FILE_MODE);
    return log->descriptor < 0 ? errno : APR_SUCCESS;
}

static apr_status_t open_target(mt_log *log, const char *target, piped_log **pipe, apr_pool_t *pool)
{
    log->descriptor = -1;
    if (*target == '|') {
        *pipe = ap_open_piped_log(pool, target + 1);
        return *pipe ? apr_os_file_get(&log->descriptor, ap_piped_log_write_fd(*pipe)) : APR_ENOENT;
    }
    if (strstr(target, MT_PID_MARK)) {
        log->folder = apr_palloc(pool, sizeof *log->folder);
        return mt_log_folder_prepare(log->folder, target, ap_unixd_config.user_id,
                                     ap_unixd_config.group_id, pool);
    }
    return open_file(log, target, pool);
}

/* Returns why it is off, unless that is on purpose. */
static const char *open_use(mt_log_use *use, const log_choice *choice, server_rec *s,
                            apr_pool_t *pool)
{
    *use = (mt_log_use){
        .directive = choice->directive, .target = choice->setting->target, .topic = choice->topic};
    if (choice->setting->is_off) {
        return NULL;
    }
    const char *folder = mt_error_log_folder(s, pool);
    if (!use->target && !folder) {
        return apr_psprintf(pool,
                            "%s is off, because the ErrorLog beside which it would lie is not a "
                            "regular file. Give it a path.",
                            use->directive);
    }
    use->target = use->target ? use->target : apr_pstrcat(pool, folder, choice->default_name, NULL);
    if (ap_unixd_config.chroot_dir && strstr(use->target, MT_PID_MARK)) {
        return apr_psprintf(pool,
                            "%s is off, because a folder of per-child files would lead out of "
                            "ChrootDir. Give it a path without %%P.",
                            use->directive);
    }
    mt_log *log = apr_pmemdup(pool, &choice->formats, sizeof *log);
    apr_status_t status = open_target(log, use->target, &pipes[choice - CHOICES], pool);
    if (status) {
        const char *advice =
            status == ELOOP
                ? " In a folder that belongs to the server's user, it must not be a link."
                : "";
        const char *notice = apr_psprintf(pool, "%s is off: cannot open %s (%pm).%s",
                                          use->directive, use->target, &status, advice);
        ap_log_error(APLOG_MARK, APLOG_WARNING, 0, s, "%s", notice);
        return notice;
    }
    use->log = log;
    return NULL;
}

void mt_logs_open(server_rec *s, apr_pool_t *pconf)
{
    for (mt_log_kind kind = 0; kind < MT_LOG_KINDS; kind++) {
        off_notices[kind] = open_use(&mt_log_uses[kind], &CHOICES[kind], s, pconf);
    }
    mt_log_uses[MT_URL_LOG].is_for_greedy_only = !mt_global.logs_every_url;
    apr_pool_cleanup_register(pconf, NULL, end_logs, apr_pool_cleanup_null);
}

MT_HOT void mt_logs_add(const mt_record *record)
{
    bool needs_url = mt_log_wants(MT_URL_LOG, record);
    if (needs_url || mt_log_wants(MT_GCSTAT_LOG, record)) {
        char message[sizeof *record];
        mt_send(MT_MESSAGE_REQUEST, message, mt_record_pack(message, record, needs_url));
    }
}

void mt_logs_add_notices(mt_list **notices, apr_pool_t *pool)
{
    for (mt_log_kind kind = 0; kind < MT_LOG_KINDS; kind++) {
        const mt_log_use *use = &mt_log_uses[kind];
        const char *text = off_notices[kind];
        if (mt_segment_was_said(mt_shared, use->topic, mt_mpm_number(AP_MPMQ_GENERATION))) {
            text = apr_psprintf(
                pool,
                "%s cannot be written; the error log says why. The logs have lost %" APR_INT64_T_FMT
                " lines.",
                use->directive, mt_shared_number(MT_LOAD(mt_shared->header->dropped_log_lines)));
        }
        if (text) {
            mt_notice_add(pool, notices, "logs", mt_shared_text(pool, text, strlen(text) + 1));
        }
    }
    int64_t dropped = mt_shared_number(MT_LOAD(mt_shared->ring->dropped));
    if (dropped > 0) {
        mt_notice_add(
            pool, notices, "logs",
            apr_psprintf(
                pool,
                "The collector was stalled or could not keep up, so %" APR_INT64_T_FMT
                " log lines and samples were dropped. The routes still count every request.",
                dropped));
    }
}
