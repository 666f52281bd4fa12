#include "format/log_line.h"

#include <endian.h>
#include <string.h>

enum {
    EIGHT_DIGITS = 100000000,
    DAYS_PER_400_YEARS = 146097,
    DAYS_PER_4_YEARS = 1461,
    DAYS_MARCH_TO_JULY = 153, /* the lengths of months repeat after these five */
    DAYS_BEFORE_1970 = 719468 /* since March of the year 0 */
};

/* The eight digits of `value`, a byte each from the lowest up. It splits halves, then pairs, then
 * digits, all lanes of the word at once: dividing digit by digit doubles the cost of a line. */
static inline uint64_t spread(uint64_t value)
{
    uint64_t halves = value / 10000 | value % 10000 << 32;
    uint64_t hundreds = halves * 10486 >> 20 & 0x0000007f0000007f; /* 10486 / 2^20 is 1/100 */
    uint64_t pairs = hundreds | (halves - hundreds * 100) << 16;
    uint64_t tens = pairs * 103 >> 10 & 0x000f000f000f000f; /* 103 / 2^10 is 1/10 */
    return tens | (pairs - tens * 10) << 8;
}

static inline char *put_spread(char *at, uint64_t digits, int skipped)
{
    uint64_t text = htole64((digits | 0x3030303030303030) >> 8 * skipped);
    memcpy(at, &text, sizeof text);
    return at + sizeof text - skipped;
}

MT_HOT char *mt_log_digits(char *at, int64_t number)
{
    if (number < 0) {
        *at++ = '-';
        number = -number;
    }
    if (number >= EIGHT_DIGITS) {
        at = mt_log_digits(at, number / EIGHT_DIGITS);
        return put_spread(at, spread((uint64_t)number % EIGHT_DIGITS), 0);
    }
    uint64_t digits = spread((uint64_t)number);
    return put_spread(at, digits, __builtin_ctzll(digits) / 8);
}

static inline char *put_pair(char *at, uint32_t value, char after)
{
    *at++ = (char)('0' + value / 10);
    *at++ = (char)('0' + value % 10);
    *at++ = after;
    return at;
}

/* Not gmtime, which takes a lock. Years begin in March here, which puts the leap day last. */
static char *put_date(char *at, uint32_t days_since_1970)
{
    uint32_t quarter_days = 4 * (days_since_1970 + DAYS_BEFORE_1970) + 3;
    uint32_t in_century = quarter_days % DAYS_PER_400_YEARS | 3;
    uint32_t year = quarter_days / DAYS_PER_400_YEARS * 100 + in_century / DAYS_PER_4_YEARS;
    uint32_t fifth_days = in_century % DAYS_PER_4_YEARS / 4 * 5 + 2;
    uint32_t since_january = fifth_days / DAYS_MARCH_TO_JULY + 2;
    at = put_spread(at, spread(year + since_january / 12), 4);
    *at++ = '-';
    at = put_pair(at, since_january % 12 + 1, '-');
    return put_pair(at, fifth_days % DAYS_MARCH_TO_JULY / 5 + 1, 'T');
}

MT_HOT char *mt_log_time(char *at, apr_time_t time)
{
    const uint64_t millis_per_day = 86400000;
    uint64_t since_1970 = (uint64_t)time / 1000;
    uint32_t millis = (uint32_t)(since_1970 % millis_per_day);
    at = put_date(at, (uint32_t)(since_1970 / millis_per_day));
    at = put_pair(at, millis / 3600000, ':');
    at = put_pair(at, millis / 60000 % 60, ':');
    at = put_pair(at, millis / 1000 % 60, '.');
    *at++ = (char)('0' + millis / 100 % 10);
    return put_pair(at, millis % 100, 'Z');
}
