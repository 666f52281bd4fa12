#include "store/series.h"

enum { MOST_DOUBLINGS = 7, GAP = -1 }; /* 64 points 1,280 s apart are 23 hours */

static int64_t step_of(const mt_series *series)
{
    return (int64_t)MT_SERIES_FIRST_STEP << mt_min(series->doublings, MOST_DOUBLINGS);
}

static int count_of(const mt_series *series)
{
    return (int)mt_min(series->count, MT_SERIES_POINTS);
}

/* The step nearest to `time`, since the parent's ticks drift. */
static int64_t index_of(const mt_series *series, int64_t time)
{
    int64_t start = mt_max(mt_shared_number(series->start), 0);
    return (time - start + MT_SERIES_FIRST_STEP / 2) / step_of(series);
}

/* Drops every other point, or once the steps are at their longest, the oldest. */
static void make_room(mt_series *series)
{
    bool halves = series->doublings < MOST_DOUBLINGS;
    int count = 0;
    for (int i = !halves; i < count_of(series); i += 1 + halves) {
        series->kibibytes[count++] = series->kibibytes[i];
    }
    series->start += halves ? 0 : step_of(series);
    series->doublings += halves;
    series->count = (uint32_t)count;
}

void mt_series_add(mt_series *series, int64_t time, int64_t bytes)
{
    if (bytes == MT_ABSENT) {
        return;
    }
    int64_t index = index_of(series, time);
    if (!series->count || index < 0 || index >= 2 * (int64_t)MT_SERIES_POINTS) {
        series->count = series->doublings = 0; /* new, or the clock has jumped */
        series->start = time;
    }
    if (index_of(series, time) >= MT_SERIES_POINTS) {
        make_room(series);
    }
    index = mt_min(index_of(series, time), MT_SERIES_POINTS - 1);
    for (int i = count_of(series); i <= index; i++) {
        series->kibibytes[i] = i < index ? GAP : (int32_t)mt_min(bytes / MT_KIB, INT32_MAX);
        series->count = (uint32_t)i + 1;
    }
}

mt_history mt_series_read(const mt_series *series, apr_pool_t *pool)
{
    int count = count_of(series);
    if (!count) {
        return (mt_history){MT_ABSENT, MT_ABSENT, NULL};
    }
    mt_list *bytes = apr_array_make(pool, count, sizeof(int64_t));
    for (int i = 0; i < count; i++) {
        int32_t kibibytes = series->kibibytes[i];
        APR_ARRAY_PUSH(bytes, int64_t) = kibibytes < 0 ? MT_ABSENT : kibibytes * MT_KIB;
    }
    return (mt_history){mt_max(mt_shared_number(series->start), 0), step_of(series), bytes};
}
