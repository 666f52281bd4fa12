#include "collector/log.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/kept.h"

static const apr_time_t QUIET_SPELL = 10000;    /* a line after this much silence goes at once */
static const apr_time_t LONGEST_BATCH = 100000; /* what a kill can lose while lines keep coming */
static const apr_time_t RETRY_AFTER = 10 * APR_USEC_PER_SEC; /* of a file that would not open */

static apr_status_t write_lines(mt_log *log, const char *lines, size_t length)
{
    /* After a full disk has cut a line, the next must not be joined to it. */
    if (log->ends_midline && write(log->descriptor, "\n", 1) != 1) {
        return errno;
    }
    ssize_t written = write(log->descriptor, lines, length);
    log->ends_midline = written > 0 && lines[written - 1] != '\n';
    log->file_bytes += mt_max(written, 0);
    return written < 0 ? errno : (size_t)written < length ? ENOSPC : APR_SUCCESS;
}

static apr_status_t write_header(mt_log *log)
{
    char header[MT_LOG_LINE_SIZE];
    return log->format_header && !log->file_bytes
               ? write_lines(log, header, log->format_header(header))
               : APR_SUCCESS;
}

apr_status_t mt_log_init(mt_log *log)
{
    pthread_mutex_init(&log->lock, NULL);
    log->batch_limit = MT_LOG_BATCH_SIZE;
    if (log->folder) {
        log->descriptor = -1;
        return APR_SUCCESS;
    }
    struct stat info;
    if (fstat(log->descriptor, &info)) {
        return errno;
    }
    if (!S_ISREG(info.st_mode)) {
        /* A pipe takes this much whole or not at all, and a slow reader must not stall a child. */
        log->batch_limit = PIPE_BUF;
        fcntl(log->descriptor, F_SETFL, fcntl(log->descriptor, F_GETFL) | O_NONBLOCK);
    }
    log->file_bytes = S_ISREG(info.st_mode) ? info.st_size : 0;
    return write_header(log);
}

/* A child that serves nothing leaves no file. */
static apr_status_t open_own_file(mt_log *log)
{
    bool is_open = log->descriptor >= 0;
    if (is_open && log->file_bytes < MT_CHILD_LOG_BYTES) {
        return APR_SUCCESS;
    }
    if (log->line_time < log->retry_time) {
        return APR_EAGAIN;
    }
    int descriptor = mt_log_folder_open(log->folder, is_open);
    if (descriptor < 0) {
        log->retry_time = log->line_time + RETRY_AFTER;
        return errno;
    }
    if (is_open) {
        close(log->descriptor);
    }
    log->descriptor = descriptor;
    log->file_bytes = mt_max(lseek(descriptor, 0, SEEK_END), 0);
    log->ends_midline = false;
    return APR_SUCCESS;
}

static apr_status_t send_batch(mt_log *log)
{
    size_t length = MT_LOAD(log->length);
    MT_STORE(log->length, 0);
    if (!length) {
        return APR_SUCCESS;
    }
    apr_status_t status = log->folder ? open_own_file(log) : APR_SUCCESS;
    status = status || !log->folder ? status : write_header(log);
    return status ? status : write_lines(log, log->batch, length);
}

MT_HOT apr_status_t mt_log_add(mt_log *log, const mt_record *record, bool is_urgent)
{
    char line[MT_LOG_LINE_SIZE];
    size_t length = log->format_line(line, record);
    apr_status_t status = APR_SUCCESS;
    pthread_mutex_lock(&log->lock);
    if (MT_LOAD(log->length) + length > log->batch_limit) {
        status = send_batch(log);
    }
    size_t used = MT_LOAD(log->length);
    memcpy(log->batch + used, line, length);
    MT_STORE(log->length, used + length);
    log->batch_time = used ? log->batch_time : record->time;
    is_urgent |= record->time - log->line_time >= QUIET_SPELL ||
                 record->time - log->batch_time >= LONGEST_BATCH;
    log->line_time = record->time;
    if (is_urgent && !status) {
        status = send_batch(log);
    }
    pthread_mutex_unlock(&log->lock);
    return status;
}

apr_status_t mt_log_flush(mt_log *log)
{
    if (!MT_LOAD(log->length)) {
        return APR_SUCCESS;
    }
    pthread_mutex_lock(&log->lock);
    apr_status_t status = send_batch(log);
    pthread_mutex_unlock(&log->lock);
    return status;
}
