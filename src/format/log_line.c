#include "memtrack/format/log_line.h"

enum {
    DAYS_PER_400_YEARS = 146097,
    DAYS_PER_4_YEARS = 1461,
    DAYS_MARCH_TO_JULY = 153, /* the lengths of months repeat after these five */
    DAYS_BEFORE_1970 = 719468 /* since March of the year 0 */
};

static char *put_digits(char *at, uint32_t value, int width, char after)
{
    for (int i = width - 1; i >= 0; i--, value /= 10) {
        at[i] = (char)('0' + value % 10);
    }
    at[width] = after;
    return at + width + 1;
}

/* Not gmtime, which takes a lock. Years begin in March here, which puts the leap day last. */
static char *put_date(char *at, uint32_t days_since_1970)
{
    uint32_t quarter_days = 4 * (days_since_1970 + DAYS_BEFORE_1970) + 3;
    uint32_t in_century = quarter_days % DAYS_PER_400_YEARS | 3;
    uint32_t year = quarter_days / DAYS_PER_400_YEARS * 100 + in_century / DAYS_PER_4_YEARS;
    uint32_t fifth_days = in_century % DAYS_PER_4_YEARS / 4 * 5 + 2;
    uint32_t since_january = fifth_days / DAYS_MARCH_TO_JULY + 2;
    at = put_digits(at, year + since_january / 12, 4, '-');
    at = put_digits(at, since_january % 12 + 1, 2, '-');
    return put_digits(at, fifth_days % DAYS_MARCH_TO_JULY / 5 + 1, 2, 'T');
}

char *mt_log_time(char *at, apr_time_t time)
{
    const uint64_t millis_per_day = 86400000;
    uint64_t since_1970 = (uint64_t)time / 1000;
    uint32_t millis = (uint32_t)(since_1970 % millis_per_day);
    at = put_date(at, (uint32_t)(since_1970 / millis_per_day));
    at = put_digits(at, millis / 3600000, 2, ':');
    at = put_digits(at, millis / 60000 % 60, 2, ':');
    at = put_digits(at, millis / 1000 % 60, 2, '.');
    return put_digits(at, millis % 1000, 3, 'Z');
}
