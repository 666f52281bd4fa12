#include "model/trend.h"

#include <math.h>

#include "growth/curve.h"

/* With fewer sizes than this, even a perfect line is no proof. */
enum { FEWEST_SIZES = 8, SECONDS_PER_HOUR = 3600 };

static mt_trend measure(const int64_t *bytes, int count, double steps_per_unit)
{
    mt_rise rise = mt_rise_of(bytes, count);
    bool is_known = rise.rise_bytes || count >= FEWEST_SIZES;
    return (mt_trend){is_known ? llround(rise.rate * steps_per_unit) : MT_ABSENT, rise.rise_bytes};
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
