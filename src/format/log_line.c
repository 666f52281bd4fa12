#include "format/log_line.h"

#include <time.h>

/* printf would take 7,200 instructions for a line's numbers, a fifth of what httpd needs for a
 * small file. */
char *mt_log_digits(char *at, int64_t number)
{
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    if (number < 0) {
        *at++ = '-';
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

char *mt_log_time(char *at, apr_time_t time)
{
    static time_t last_second = -1;
    static char text[sizeof "2026-03-01T17:04:05"];
    time_t second = apr_time_sec(time);
    if (second != last_second) {
        struct tm parts;
        strftime(text, sizeof text, "%FT%T", gmtime_r(&second, &parts));
        last_second = second;
    }
    /* The point takes the place of the leading 1, which keeps the zeros. */
    char *point = mempcpy(at, text, sizeof text - 1);
    at = mt_log_number(point, 1000 + apr_time_msec(time));
    *point = '.';
    *at++ = 'Z';
    return at;
}
