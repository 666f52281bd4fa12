#include "model/trend.h"

#include <math.h>

enum {
    /* Four floors give three rises, the fewest whose median ignores one step. */
    BLOCKS = 4,
    /* A longer series is judged by its latter half, so that the trend is that of the present. */
    SHORT_SERIES = 16,
    SECONDS_PER_HOUR = 3600
};

/* A spike or a collector's tooth lifts some sizes of a block, but only a leak lifts its floor. */
static double floor_of(const int64_t *bytes, int count)
{
    double lowest = NAN;
    for (int i = 0; i < count; i++) {
        lowest = bytes[i] == MT_ABSENT ? lowest : fmin(lowest, (double)bytes[i]);
    }
    return lowest;
}

static mt_trend measure(const int64_t *bytes, int count, double steps_per_unit)
{
    int length = (int)mt_max(mt_min(count, SHORT_SERIES), count / 2) / BLOCKS;
    double sum = 0, least = INFINITY, most = -INFINITY;
    for (int block = 1; length && block < BLOCKS; block++) {
        const int64_t *later = &bytes[count - block * length];
        double rise = floor_of(later, length) - floor_of(later - length, length);
        sum += rise;
        least = fmin(least, rise);
        most = fmax(most, rise);
    }
    if (!length || isnan(sum)) {
        return (mt_trend){MT_ABSENT, 0};
    }
    double median = sum - least - most;
    bool is_steady = least > 0 && least >= median / 4;
    return (mt_trend){llround(median / length * steps_per_unit), is_steady ? llround(sum) : 0};
}

mt_trend mt_trend_of(const int64_t *bytes, int count)
{
    return measure(bytes, count, 1);
}

mt_trend mt_trend_of_history(const mt_history *history)
{
    if (!history->bytes || history->step_seconds <= 0) {
        return mt_trend_of(NULL, 0);
    }
    return measure((const int64_t *)history->bytes->elts, history->bytes->nelts,
                   SECONDS_PER_HOUR / (double)history->step_seconds);
}
