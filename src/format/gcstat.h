/* The gcstat log: CSV with a line per request, under a header of "#" and the columns' names. */
#ifndef MEMTRACK_FORMAT_GCSTAT_H
#define MEMTRACK_FORMAT_GCSTAT_H

#include "model/record.h"

/* Holds the header or any line. It is under PIPE_BUF, so a line reaches a pipe whole. */
enum { MT_GCSTAT_LINE_SIZE = 2048 };

/* X(name, type, member of mt_record). A column for each measure follows these. */
#define MT_GCSTAT_COLUMNS(X)                 \
    X(time, time, time)                      \
    X(pid, number, pid)                      \
    X(vhost, text, key.vhost)                \
    X(method, text, key.method)              \
    X(handler, text, key.handler)            \
    X(route, text, key.route)                \
    X(status, number, status)                \
    X(micros, number, micros)                \
    X(rss_bytes, number, size.rss_bytes)     \
    X(anon_bytes, number, size.anon_bytes)   \
    X(vsize_bytes, number, size.vsize_bytes) \
    X(kept_bytes, number, kept_bytes)        \
    X(size_read, flag, size_read)            \
    X(overlapped, flag, overlapped)          \
    X(external, flag, external)              \
    X(spike, flag, spike)                    \
    X(greedy, flag, greedy)

/* These follow the measures. A piped log has no header, so no column may ever move. */
#define MT_GCSTAT_LAST_COLUMNS(X) X(backend, text, backend) X(exhausted, flag, exhausted)

/* In a text, an apostrophe goes before a character that could start a formula: at the start, and
 * after a semicolon, where many spreadsheets start a new cell. An apostrophe there gets one too,
 * so that a reader removes exactly one from each such place. */
#define MT_GCSTAT_GUARD '\''
#define MT_GCSTAT_GUARDED "=+-@'\" "

/* Each writes one line with its newline and no terminator, and returns its length. For one thread
 * only, as mt_log_time is. */
size_t mt_gcstat_header(char out[MT_GCSTAT_LINE_SIZE]);
size_t mt_gcstat_line(char out[MT_GCSTAT_LINE_SIZE], const mt_record *record);

#endif
