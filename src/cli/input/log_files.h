/* Streams the requests of gcstat logs: files, gzipped or not, folders of them, or "-". */
#ifndef MEMTRACK_CLI_INPUT_LOG_FILES_H
#define MEMTRACK_CLI_INPUT_LOG_FILES_H

#include "model/record.h"

typedef void mt_record_taker(void *context, const mt_record *record);

/* The lines that were not taken. Each file that has any gets a warning. */
typedef struct {
    int64_t skipped_lines;  /* cut off or damaged */
    int64_t repeated_lines; /* taken already, from another copy of the log */
} mt_log_gaps;

/* Exits on a file that is no log, or that was rewritten so that it cannot be trusted. */
mt_log_gaps mt_read_logs(apr_pool_t *pool, const apr_array_header_t *paths, mt_record_taker *take,
                         void *context);

#endif
