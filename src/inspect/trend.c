#include "inspect/trend.h"

#include <math.h>

/* Growth is steady if the latest interval's gain per request is at least this fraction of the
 * earlier ones'. Warm-up that follows sqrt(requests) gives 0.62. The lower fraction applies to a
 * holder that is growing already (hysteresis). */
static const double STEADY_SHARE = 0.7, LASTING_SHARE = 0.35;

enum {
    /* A holder is rising once it gains LEAST_RISE_BYTES over two intervals, or SUDDEN_RISE_BYTES in
     * one. Most code that warms up adds less, and only once. */
    LEAST_RISE_BYTES = 16 << 10,
    SUDDEN_RISE_BYTES = 256 << 10,
    /* A steady gain is a leak over two intervals if it is large, and else over three. */
    LARGE_GAIN_BYTES = 4 << 20,
    SMALL_GAIN_BYTES = 128 << 10,
    SMALL_GAIN_REQUESTS = 256,
    LONGEST_RUN = 3,
    NOISE_SAMPLES = 8
};

/* The latest intervals in which a figure has risen each time. */
typedef struct {
    int intervals;
    int64_t requests, gain;
    int64_t last_requests, last_gain;
} run;

/* An interval in which its routes had no request says nothing. */
static run run_of(const mt_sizes *sizes, const int64_t *figures)
{
    run found = {0};
    for (int i = 0; i + 1 < sizes->count && found.intervals < LONGEST_RUN; i++) {
        int64_t requests = sizes->requests[i] - sizes->requests[i + 1];
        int64_t gain = mt_subtract(figures[i], figures[i + 1]);
        if (requests > 0 && gain <= 0) {
            break;
        }
        if (requests > 0) {
            found.requests += requests;
            found.gain += gain;
            found.last_requests = found.intervals ? found.last_requests : requests;
            found.last_gain = found.intervals++ ? found.last_gain : gain;
        }
    }
    return found;
}

static bool keeps_pace(run of, double share)
{
    return of.intervals > 0 &&
           (double)of.last_gain * (double)(of.requests - of.last_requests) >=
               share * (double)(of.gain - of.last_gain) * (double)of.last_requests;
}

/* A cache's size at its limit, or absent if it is no cache. It is none if its bytes keep rising
 * while its number of items does not. */
static int64_t full_bytes(const mt_sizes *sizes, run bytes, run items)
{
    int64_t now = sizes->items[0];
    if (sizes->limit <= 0 || now < 0 || now > sizes->limit ||
        (bytes.intervals > items.intervals + 1 && keeps_pace(bytes, STEADY_SHARE))) {
        return MT_ABSENT;
    }
    double full = (double)sizes->bytes[0] * (double)sizes->limit / (double)mt_max(now, 1);
    return full < (double)sizes->machine_bytes ? llround(full) : MT_ABSENT;
}

static bool has_always_risen(const mt_sizes *sizes)
{
    int rises = 0;
    while (rises + 1 < sizes->count && sizes->bytes[rises] > sizes->bytes[rises + 1]) {
        rises++;
    }
    return rises == MT_REMEMBERED - 1;
}

/* Whether a steady run is a leak. Unless samples show that its latest gain has outlived a request,
 * that may be one large running request, so the earlier gains must suffice. */
static bool is_proven(const mt_sizes *sizes, run bytes)
{
    int64_t gain = bytes.gain;
    if (2 * sizes->kept_bytes < bytes.last_gain) {
        gain = sizes->before == MT_HOLDER_RISING ? gain - bytes.last_gain : 0;
    }
    if (gain <= sizes->turnover_bytes && !has_always_risen(sizes)) {
        return false;
    }
    return (bytes.intervals >= 2 && gain >= LARGE_GAIN_BYTES) ||
           (bytes.intervals >= LONGEST_RUN && bytes.requests >= SMALL_GAIN_REQUESTS &&
            gain >= mt_max(SMALL_GAIN_BYTES, 2 * sizes->noise_bytes * NOISE_SAMPLES));
}

mt_trend_verdict mt_trend_judge(const mt_sizes *sizes)
{
    run bytes = run_of(sizes, sizes->bytes), items = run_of(sizes, sizes->items);
    /* Storage that doubles makes the bytes rise in steps, while the items rise evenly. */
    if (items.intervals > bytes.intervals) {
        double item_bytes = (double)sizes->bytes[0] / (double)sizes->items[0];
        bytes = items;
        bytes.gain = llround(item_bytes * (double)items.gain);
        bytes.last_gain = llround(item_bytes * (double)items.last_gain);
    }
    mt_trend_verdict verdict = {.full_bytes = full_bytes(sizes, bytes, items)};
    double share = sizes->before == MT_HOLDER_GROWING ? LASTING_SHARE : STEADY_SHARE;
    bool is_steady = keeps_pace(bytes, share) || (items.intervals >= 2 && keeps_pace(items, share));
    is_steady &= bytes.gain > sizes->in_flight_bytes;
    int64_t rise_bytes = bytes.intervals > 1 ? LEAST_RISE_BYTES : SUDDEN_RISE_BYTES;

    if (verdict.full_bytes != MT_ABSENT) {
        verdict.trend = MT_HOLDER_CACHE;
    }
    else if (sizes->count == 1) {
        verdict.trend = MT_HOLDER_NEW;
    }
    else if (is_steady && bytes.intervals &&
             (sizes->before == MT_HOLDER_GROWING || is_proven(sizes, bytes))) {
        verdict.trend = MT_HOLDER_GROWING;
    }
    else if (is_steady && bytes.gain >= mt_max(rise_bytes, sizes->noise_bytes * NOISE_SAMPLES)) {
        verdict.trend = MT_HOLDER_RISING;
    }
    verdict.bytes_per_request = bytes.intervals ? bytes.last_gain / bytes.last_requests : 0;
    return verdict;
}
