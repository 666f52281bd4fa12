/* The URL log, for people and grep: time, NAME=VALUE figures, virtual host, method and URL. */
#ifndef MEMTRACK_FORMAT_URL_LOG_H
#define MEMTRACK_FORMAT_URL_LOG_H

#include "model/record.h"

/* Holds any line. It is under PIPE_BUF, so a line reaches a pipe whole. */
enum { MT_URL_LOG_LINE_SIZE = 2048 };

/* Writes one line with its newline and no terminator, and returns its length. A greedy request's
 * ends in "***", and no other line has an asterisk. For one thread only, as mt_log_time is. */
size_t mt_url_log_line(char out[MT_URL_LOG_LINE_SIZE], const mt_record *record);

#endif
