/* Pieces of a log line. Each writes at `at`, adds no terminator and returns the new end. It may
 * use all of its room. */
#ifndef MEMTRACK_FORMAT_LOG_LINE_H
#define MEMTRACK_FORMAT_LOG_LINE_H

#include <string.h>

#include <apr_time.h>

#include "base/measures.h"

/* The room that each piece needs. */
enum { MT_LOG_NUMBER_LENGTH = 20, MT_LOG_TIME_LENGTH = 24 };

char *mt_log_digits(char *at, int64_t number);

/* Nothing for MT_ABSENT. Most of a line's numbers are that, or one digit. */
static inline char *mt_log_number(char *at, int64_t number)
{
    if ((uint64_t)number < 10) {
        *at = (char)('0' + number);
        return at + 1;
    }
    return number == MT_ABSENT ? at : mt_log_digits(at, number);
}

/* "2026-03-01T17:04:05.123Z", from 1970 on. For one thread only: it remembers the last second. */
char *mt_log_time(char *at, apr_time_t time);

/* The reverse of mt_log_number, for a whole cell. It also takes the ".0" that tools add to the
 * numbers of a column with gaps. */
static inline bool mt_log_read_number(const char *text, int64_t *number)
{
    const char *first = text + (*text == '-'), *at = first;
    uint64_t value = 0;
    for (; *at >= '0' && *at <= '9'; at++) {
        value = value * 10 + (uint64_t)(*at - '0');
    }
    *number = *text ? (int64_t)(first == text ? value : -value) : MT_ABSENT;
    bool fits = at > first && at - first < MT_LOG_NUMBER_LENGTH && value <= INT64_MAX;
    return !*text || (fits && (!*at || !strcmp(at, ".0")));
}

#endif
