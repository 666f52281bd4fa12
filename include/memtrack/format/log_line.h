/* Pieces of a log line. These run for every request, so they use no printf, locale or state. Each
 * writes at `at`, adds no terminator and returns the new end. */
#ifndef MEMTRACK_FORMAT_LOG_LINE_H
#define MEMTRACK_FORMAT_LOG_LINE_H

#include <apr_time.h>

#include "memtrack/model/measures.h"

/* The most that each piece takes. */
enum { MT_LOG_NUMBER_LENGTH = 20, MT_LOG_TIME_LENGTH = 24 };

/* Nothing for MT_ABSENT. */
static inline char *mt_log_number(char *at, int64_t number)
{
    uint64_t rest = (uint64_t)number;
    if (rest < 10) {
        *at = (char)('0' + rest);
        return at + 1;
    }
    if (number == MT_ABSENT) {
        return at;
    }
    if (number < 0) {
        *at++ = '-';
        rest = -rest;
    }
    char *end = at + 1;
    for (uint64_t power = 10; power <= rest; power *= 10) {
        end++;
    }
    for (char *digit = end; digit > at; rest /= 10) {
        *--digit = (char)('0' + rest % 10);
    }
    return end;
}

/* "2026-03-01T17:04:05.123Z", for the years 1970 to 9999. */
char *mt_log_time(char *at, apr_time_t time);

#endif
