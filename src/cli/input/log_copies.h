/* Recognises a log that is read a second time: under another name, gzipped, saved by a spreadsheet,
 * copied before it was finished, or concatenated with others.
 *
 * A *part* runs from the start of a file or from a header to the next of either. Two parts that
 * begin with the same request, to the millisecond and the byte, are copies of one. */
#ifndef MEMTRACK_CLI_INPUT_LOG_COPIES_H
#define MEMTRACK_CLI_INPUT_LOG_COPIES_H

#include "model/record.h"

typedef struct mt_log_copies mt_log_copies;

mt_log_copies *mt_log_copies_make(apr_pool_t *pool);

/* The next request is the first of a part. */
void mt_log_copies_start(mt_log_copies *copies);

/* Call it for each request, with a lasting name for its file. Returns the file that has already had
 * this request, or NULL. It exits if two copies turn out to differ. */
const char *mt_log_copies_find(mt_log_copies *copies, const mt_record *record, const char *file);

#endif
