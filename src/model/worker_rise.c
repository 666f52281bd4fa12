#include "model/worker_rise.h"

#include "growth/track.h"

enum {
    PARTS = 4, /* each quarter of a rise must gain at least 1/8 of it */
    FEWEST_STEPS = 3,
    /* Less than this is what an interpreter's caches and allocator take anyway. */
    LEAST_BYTES = 16 << 20,
    /* A rise must last 60 s / (relative gain)^2: a minute for a doubling, 16 minutes for a gain of
     * a quarter, and 100 for a tenth. */
    SECONDS_FOR_DOUBLING = 60
};

/* The least size from `time` on, so that a spike is no gain. It is linear between two readings. */
static double floor_at(const mt_child *worker, int64_t now, double time)
{
    const mt_history *history = &worker->anon_history;
    double later_bytes = (double)worker->anon_bytes, later_time = (double)now;
    for (int i = history->bytes->nelts - 1; i >= 0; i--) {
        int64_t size = APR_ARRAY_IDX(history->bytes, i, int64_t);
        double at = (double)history->start + (double)i * (double)history->step_seconds;
        if (size == MT_ABSENT || at >= later_time) {
            continue;
        }
        double bytes = (double)size < later_bytes ? (double)size : later_bytes;
        if (at <= time) {
            return bytes + (later_bytes - bytes) * (time - at) / (later_time - at);
        }
        later_bytes = bytes;
        later_time = at;
    }
    return later_bytes;
}

static bool is_even(const mt_child *worker, int64_t now, int64_t seconds)
{
    double floors[PARTS + 1];
    for (int i = 0; i <= PARTS; i++) {
        floors[i] = floor_at(worker, now, (double)now - (double)seconds * (PARTS - i) / PARTS);
    }
    double gain = floors[PARTS] - floors[0], first_half = floors[PARTS / 2] - floors[0];
    bool goes_on = gain > 0 && gain - first_half >= MT_LASTING_SHARE * first_half;
    for (int i = 0; i < PARTS; i++) {
        goes_on &= floors[i + 1] - floors[i] >= gain / PARTS / 2;
    }
    return goes_on;
}

mt_worker_rise mt_worker_rise_of(const mt_child *worker, int64_t now)
{
    const mt_history *history = &worker->anon_history;
    int64_t high_bytes = MT_ABSENT;
    if (history->step_seconds <= 0 || history->step_seconds > INT32_MAX || history->start < 0 ||
        now < history->start) {
        return (mt_worker_rise){0}; /* a snapshot's file may hold any times */
    }
    for (int i = 0; i + FEWEST_STEPS <= mt_length(history->bytes); i++) {
        high_bytes = mt_max(high_bytes, APR_ARRAY_IDX(history->bytes, i, int64_t));
        int64_t seconds = now - history->start - i * history->step_seconds;
        if (high_bytes >= 0 && worker->anon_bytes > high_bytes &&
            seconds >= FEWEST_STEPS * history->step_seconds && is_even(worker, now, seconds)) {
            return (mt_worker_rise){worker->anon_bytes - high_bytes, seconds};
        }
    }
    return (mt_worker_rise){0};
}

bool mt_rise_is_growth(mt_worker_rise rise, int64_t anon_bytes)
{
    if (rise.bytes < LEAST_BYTES) {
        return false;
    }
    double gain = (double)rise.bytes / (double)mt_max(anon_bytes - rise.bytes, 1);
    return (double)rise.seconds * gain * gain >= SECONDS_FOR_DOUBLING;
}
