/* Buffers a log's lines, and writes them whole to a file, a pipe or a file for each child. A line
 * that cannot be written is dropped and counted. */
#ifndef MEMTRACK_COLLECTOR_LOG_H
#define MEMTRACK_COLLECTOR_LOG_H

#include <apr_hash.h>

#include "collector/log_folder.h"
#include "model/record.h"

enum { MT_LOG_LINE_SIZE = 2048 };

typedef struct {
    /* The parent sets these. */
    size_t (*format_header)(char *out); /* NULL if it has none */
    size_t (*format_line)(char *out, const mt_record *record);
    mt_log_folder *folder; /* for a file for each child; otherwise NULL, and */
    int descriptor;        /* this is open for appending */

    bool is_pipe, needs_header, ends_midline;
    apr_hash_t *batches;         /* by pid, or one for all; NULL while no line waits */
    struct mt_log_batch *latest; /* the batch that was used last */
} mt_log;

typedef struct {
    int64_t lines;
    apr_status_t reason;
} mt_log_loss;

/* Writes the header to a pipe or an empty file. */
mt_log_loss mt_log_start(mt_log *log);

/* The line waits in `pool`, which must last until the next flush. */
void mt_log_add(mt_log *log, const mt_record *record, apr_pool_t *pool);

/* `backends` is for mt_log_folder_prune. */
mt_log_loss mt_log_flush(mt_log *log, mt_backends *backends);

#endif
