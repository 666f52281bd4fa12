/* Writes whole lines to a file, a pipe or a file per child, in batches under load.
 *
 * A line that cannot be written is dropped: a log never holds up or fails a request. Any thread
 * of a child may call these. */
#ifndef MEMTRACK_COLLECTOR_LOG_H
#define MEMTRACK_COLLECTOR_LOG_H

#include <pthread.h>
#include <stdatomic.h>

#include "model/record.h"
#include "collector/log_folder.h"

enum { MT_LOG_BATCH_SIZE = 32 << 10, MT_LOG_LINE_SIZE = 2048 };

typedef struct {
    /* Set before mt_log_init. */
    size_t (*format_header)(char *out); /* NULL if it has none */
    size_t (*format_line)(char *out, const mt_record *record);
    mt_log_folder *folder; /* for a file per child; otherwise NULL, and */
    int descriptor;        /* this is open for appending */

    pthread_mutex_t lock;
    size_t batch_limit;
    _Atomic size_t length;
    apr_time_t batch_time, line_time, retry_time;
    int64_t file_bytes;
    bool ends_midline;
    char batch[MT_LOG_BATCH_SIZE];
} mt_log;

/* In the parent. Writes the header to a pipe or an empty file. */
apr_status_t mt_log_init(mt_log *log);

/* Each returns the error that lost lines, if any. `is_urgent` sends the batch at once. */
apr_status_t mt_log_add(mt_log *log, const mt_record *record, bool is_urgent);
apr_status_t mt_log_flush(mt_log *log);

#endif
