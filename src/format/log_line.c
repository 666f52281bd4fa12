#include "format/log_line.h"

#include <endian.h>
#include <time.h>

enum { GROUP_DIGITS = 8, GROUP = 100000000 };

/* SWAR conversion: the 8 decimal digits of a number below GROUP, one in each byte, the first in the
 * lowest. Each step splits all lanes at once, dividing by a multiplication that is exact at that
 * size. */
static inline uint64_t spread_digits(uint64_t number)
{
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x7f0000007f;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
    return tens | (twos - tens * 10) << 8;
}

static char *put_digits(char *at, uint64_t number)
{
    uint64_t digits = spread_digits(number % GROUP);
    int zeros = 0;
    if (number >= GROUP) {
        at = put_digits(at, number / GROUP);
    }
    else {
        zeros = __builtin_ctzll(digits | (uint64_t)1 << 56) / 8;
    }
    digits = htole64((digits | UINT64_MAX / 255 * '0') >> 8 * zeros);
    memcpy(at, &digits, sizeof digits);
    return at + GROUP_DIGITS - zeros;
}

/* printf would take 7,200 instructions for a line's numbers, a fifth of what httpd needs for a
 * small file. */
char *mt_log_digits(char *at, int64_t number)
{
    *at = '-';
    return put_digits(at + (number < 0), number < 0 ? -(uint64_t)number : (uint64_t)number);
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
    int millis = (int)apr_time_msec(time);
    const char end[] = {'.', (char)('0' + millis / 100), (char)('0' + millis / 10 % 10),
                        (char)('0' + millis % 10), 'Z'};
    memcpy(at, text, sizeof text - 1);
    memcpy(at + sizeof text - 1, end, sizeof end);
    return at + MT_LOG_TIME_LENGTH;
}
