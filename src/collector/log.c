#include "collector/log.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A round's lines can be more than a pipe holds, so its reader gets this long to make room. */
enum { PIPE_PATIENCE_MILLIS = 50 };

typedef struct mt_log_batch {
    int64_t pid;
    char *text;
    size_t length, room;
} batch;

static batch *batch_for(mt_log *log, int64_t pid, apr_pool_t *pool)
{
    log->batches = log->batches ? log->batches : apr_hash_make(pool);
    batch *found = apr_hash_get(log->batches, &pid, sizeof pid);
    if (!found) {
        found = apr_palloc(pool, sizeof *found);
        *found = (batch){.pid = pid, .text = ""};
        apr_hash_set(log->batches, &found->pid, sizeof pid, found);
    }
    return found;
}

void mt_log_add(mt_log *log, const mt_record *record, apr_pool_t *pool)
{
    int64_t pid = log->folder ? record->pid : 0;
    if (!log->batches || log->latest->pid != pid) {
        log->latest = batch_for(log, pid, pool);
    }
    batch *lines = log->latest;
    if (lines->length + MT_LOG_LINE_SIZE > lines->room) {
        lines->room = 4 * lines->length + 2 * (size_t)MT_LOG_LINE_SIZE;
        lines->text = memcpy(apr_palloc(pool, lines->room), lines->text, lines->length);
    }
    lines->length += log->format_line(lines->text + lines->length, record);
}

static void count_lost(mt_log_loss *loss, const char *text, size_t length, apr_status_t reason)
{
    loss->reason = reason;
    for (size_t i = 0; i < length; i++) {
        loss->lines += text[i] == '\n';
    }
}

/* A write to a pipe is atomic up to PIPE_BUF bytes, so each piece is whole lines within that. */
static size_t next_piece(const mt_log *log, const char *text, size_t length)
{
    return log->is_pipe && length > PIPE_BUF
               ? (size_t)((const char *)memrchr(text, '\n', PIPE_BUF) + 1 - text)
               : length;
}

/* Returns how much was written. If that is not all, errno says why. */
static size_t write_text(mt_log *log, const char *text, size_t length)
{
    struct pollfd room = {log->descriptor, POLLOUT, 0};
    size_t done = 0;
    while (done < length) {
        ssize_t written =
            write(log->descriptor, text + done, next_piece(log, text + done, length - done));
        if (written > 0) {
            done += (size_t)written;
            log->ends_midline = text[done - 1] != '\n';
        }
        else if (!written || errno != EAGAIN || poll(&room, 1, PIPE_PATIENCE_MILLIS) <= 0) {
            break;
        }
    }
    return done;
}

/* After a full disk has cut a line, the next must not be joined to it. */
static bool start_line(mt_log *log)
{
    if (log->ends_midline && !write_text(log, "\n", 1)) {
        return false;
    }
    if (log->needs_header) {
        char header[MT_LOG_LINE_SIZE];
        size_t length = log->format_header(header);
        log->needs_header = write_text(log, header, length) < length;
    }
    return !log->needs_header;
}

static void write_batch(mt_log *log, const batch *lines, mt_log_loss *loss)
{
    size_t done = start_line(log) ? write_text(log, lines->text, lines->length) : 0;
    if (done < lines->length) {
        count_lost(loss, lines->text + done, lines->length - done, errno);
    }
}

/* For a newly opened file: finds whether it is a pipe, needs a header, or ends in mid-line. */
static void look_at_file(mt_log *log)
{
    struct stat info;
    log->is_pipe = fstat(log->descriptor, &info) || !S_ISREG(info.st_mode);
    bool is_empty = log->is_pipe || !info.st_size;
    log->needs_header = log->format_header && is_empty;
    char last;
    log->ends_midline =
        !is_empty && pread(log->descriptor, &last, 1, info.st_size - 1) == 1 && last != '\n';
}

mt_log_loss mt_log_start(mt_log *log)
{
    if (log->folder) {
        return (mt_log_loss){0};
    }
    look_at_file(log);
    if (log->is_pipe) {
        fcntl(log->descriptor, F_SETFL, fcntl(log->descriptor, F_GETFL) | O_NONBLOCK);
    }
    return (mt_log_loss){0, start_line(log) ? APR_SUCCESS : errno};
}

/* No file stays open, so thousands of children need no more descriptors than one. */
static void write_own_file(mt_log *log, const batch *lines, mt_log_loss *loss)
{
    log->descriptor = mt_log_folder_open(log->folder, lines->pid);
    if (log->descriptor < 0) {
        count_lost(loss, lines->text, lines->length, errno);
        return;
    }
    look_at_file(log);
    write_batch(log, lines, loss);
    close(log->descriptor);
}

mt_log_loss mt_log_flush(mt_log *log, mt_backends *backends)
{
    mt_log_loss loss = {0};
    if (!log->batches) {
        return loss;
    }
    for (apr_hash_index_t *at = apr_hash_first(NULL, log->batches); at; at = apr_hash_next(at)) {
        (log->folder ? write_own_file : write_batch)(log, apr_hash_this_val(at), &loss);
    }
    if (log->folder) {
        mt_log_folder_prune(log->folder, backends, apr_hash_pool_get(log->batches));
    }
    log->batches = NULL;
    return loss;
}
