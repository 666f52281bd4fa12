#include "httpd/logs.h"

#include <sys/stat.h>

#include <apr_portable.h>
#include <http_main.h>
#include <unixd.h>

#include "format/gcstat.h"
#include "format/url_log.h"
#include "httpd/settings.h"
#include "httpd/server.h"
#include "model/schema.h"
#include "collector/log.h"

_Static_assert((int)MT_GCSTAT_LINE_SIZE <= MT_LOG_LINE_SIZE &&
                   (int)MT_URL_LOG_LINE_SIZE <= MT_LOG_LINE_SIZE,
               "a line fits its buffer");

typedef struct {
    const char *directive, *default_name;
    const mt_log_setting *setting;
    mt_once_topic topic;
    size_t (*format_header)(char *);
    size_t (*format_line)(char *, const mt_record *);

    const char *target;
    const char *notice; /* why it is off, unless that is on purpose */
    mt_log *log;        /* NULL if it is off */
} log_use;

static log_use gcstat = {.directive = "MemTrackGcstatLog",
                         .default_name = "memtrack/gcstat.%P.log",
                         .setting = &mt_global.gcstat_log,
                         .topic = MT_ONCE_GCSTAT_LOG,
                         .format_header = mt_gcstat_header,
                         .format_line = mt_gcstat_line};
static log_use urls = {.directive = "MemTrackUrlLog",
                       .default_name = "memtrack_urls.log",
                       .setting = &mt_global.url_log,
                       .topic = MT_ONCE_URL_LOG,
                       .format_line = mt_url_log_line};
static log_use *const uses[] = {&gcstat, &urls};

/* With its final slash. NULL unless the error log is a regular file in an ordinary folder. */
static const char *error_log_folder(server_rec *s, apr_pool_t *pool)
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

static apr_status_t open_target(mt_log *log, const char *target, apr_pool_t *pool)
{
    apr_file_t *file = NULL;
    apr_status_t status;
    if (*target == '|') {
        piped_log *pipe = ap_open_piped_log(pool, target + 1);
        file = pipe ? ap_piped_log_write_fd(pipe) : NULL;
        status = pipe ? APR_SUCCESS : APR_ENOENT;
    }
    else if (strstr(target, MT_PID_MARK)) {
        log->folder = apr_palloc(pool, sizeof *log->folder);
        status = mt_log_folder_prepare(log->folder, target, ap_unixd_config.user_id,
                                       ap_unixd_config.group_id, pool);
    }
    else {
        /* Without NONBLOCK, a named pipe that nobody reads would hang the start. */
        status = apr_file_open(&file, target,
                               APR_FOPEN_WRITE | APR_FOPEN_APPEND | APR_FOPEN_CREATE |
                                   APR_FOPEN_NONBLOCK,
                               APR_FPROT_UREAD | APR_FPROT_UWRITE | APR_FPROT_GREAD, pool);
    }
    if (!status && file) {
        apr_os_file_get(&log->descriptor, file);
    }
    return status;
}

static void report_loss(const log_use *use, apr_status_t status)
{
    if (status && mt_segment_is_first(mt_shared, use->topic, mt_mpm_number(AP_MPMQ_GENERATION))) {
        ap_log_error(APLOG_MARK, APLOG_WARNING, status, ap_server_conf,
                     "%s: cannot write %s, so lines are being dropped", use->directive,
                     use->target);
    }
}

static void open_use(log_use *use, const char *default_folder, server_rec *s, apr_pool_t *pool)
{
    use->log = NULL;
    use->notice = NULL;
    use->target = use->setting->target;
    if (use->setting->is_off) {
        return;
    }
    if (!use->target && !default_folder) {
        use->notice = apr_psprintf(pool,
                                   "%s is off, because the ErrorLog beside which it would "
                                   "lie is not a regular file. Give it a path.",
                                   use->directive);
        return;
    }
    use->target =
        use->target ? use->target : apr_pstrcat(pool, default_folder, use->default_name, NULL);
    if (ap_unixd_config.chroot_dir && strstr(use->target, MT_PID_MARK)) {
        use->notice = apr_psprintf(pool,
                                   "%s is off, because a folder of per-child files would lead "
                                   "out of ChrootDir. Give it a path without "
                                   "%%P.",
                                   use->directive);
        return;
    }
    mt_log *log = apr_palloc(pool, sizeof *log);
    memset(log, 0, offsetof(mt_log, batch));
    log->format_header = use->format_header;
    log->format_line = use->format_line;
    apr_status_t status = open_target(log, use->target, pool);
    if (status) {
        use->notice = apr_psprintf(pool, "%s is off: cannot open %s (%pm).", use->directive,
                                   use->target, &status);
        ap_log_error(APLOG_MARK, APLOG_WARNING, 0, s, "%s", use->notice);
        return;
    }
    report_loss(use, mt_log_init(log));
    use->log = log;
}

void mt_logs_open(server_rec *s, apr_pool_t *pconf)
{
    for (size_t i = 0; i < MT_COUNT_OF(uses); i++) {
        open_use(uses[i], error_log_folder(s, pconf), s, pconf);
    }
}

MT_HOT void mt_logs_add(const mt_record *record, bool is_urgent)
{
    is_urgent |= record->greedy;
    if (gcstat.log) {
        report_loss(&gcstat, mt_log_add(gcstat.log, record, is_urgent));
    }
    if (urls.log && (record->greedy || mt_global.logs_every_url)) {
        report_loss(&urls, mt_log_add(urls.log, record, is_urgent));
    }
}

void mt_logs_flush(void)
{
    for (size_t i = 0; i < MT_COUNT_OF(uses); i++) {
        if (uses[i]->log) {
            report_loss(uses[i], mt_log_flush(uses[i]->log));
        }
    }
}

void mt_logs_add_notices(mt_list **notices, apr_pool_t *pool)
{
    for (size_t i = 0; i < MT_COUNT_OF(uses); i++) {
        const char *text = uses[i]->notice;
        if (mt_segment_was_said(mt_shared, uses[i]->topic, mt_mpm_number(AP_MPMQ_GENERATION))) {
            text = apr_psprintf(pool, "%s has dropped lines; the error log says why.",
                                uses[i]->directive);
        }
        if (text) {
            mt_notice_add(pool, notices, "logs", mt_shared_text(pool, text, strlen(text) + 1));
        }
    }
}
