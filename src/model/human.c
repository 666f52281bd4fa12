#include "model/human.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <apr_strings.h>

#define NOT_MEASURED "–"

const char *mt_human_bytes(apr_pool_t *pool, int64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (bytes == MT_ABSENT) {
        return NOT_MEASURED;
    }
    double value = (double)bytes;
    size_t unit = 0;
    for (; fabs(value) >= 999.5; unit++) {
        value /= 1024;
    }
    int decimals = unit == 0 || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    return apr_psprintf(pool, "%.*f %s", decimals, value, units[unit]);
}

const char *mt_human_count(apr_pool_t *pool, int64_t count)
{
    if (count == MT_ABSENT) {
        return NOT_MEASURED;
    }
    const char *groups = "";
    for (; llabs(count) >= 1000; count /= 1000) {
        groups = apr_psprintf(pool, ",%03d%s", (int)llabs(count % 1000), groups);
    }
    return apr_psprintf(pool, "%d%s", (int)count, groups);
}

const char *mt_human_micros(apr_pool_t *pool, int64_t micros)
{
    static const struct {
        double from, size;
        int decimals;
        const char *name;
    } units[] = {{172800e6, 86400e6, 1, "d"}, {3600e6, 3600e6, 1, "h"}, {120e6, 60e6, 0, "min"},
                 {1e6, 1e6, 1, "s"},          {1e3, 1e3, 1, "ms"},      {-INFINITY, 1, 0, "µs"}};
    if (micros == MT_ABSENT) {
        return NOT_MEASURED;
    }
    size_t i = 0;
    while ((double)micros < units[i].from) {
        i++;
    }
    return apr_psprintf(pool, "%.*f %s", units[i].decimals, (double)micros / units[i].size,
                        units[i].name);
}

const char *mt_human_seconds(apr_pool_t *pool, int64_t seconds)
{
    if (seconds == MT_ABSENT) {
        return NOT_MEASURED;
    }
    return seconds < 120 ? apr_psprintf(pool, "%d s", (int)mt_max(seconds, 0))
                         : mt_human_micros(pool, llround((double)seconds * 1e6));
}

const char *mt_human_time(apr_pool_t *pool, int64_t seconds)
{
    char text[sizeof "2026-03-01 17:04:05"];
    struct tm parts;
    bool fits =
        gmtime_r(&(time_t){seconds}, &parts) && strftime(text, sizeof text, "%F %T", &parts);
    return fits ? apr_pstrdup(pool, text) : NOT_MEASURED;
}

const char *mt_human_some(apr_pool_t *pool, int64_t count, const char *one, const char *many)
{
    return apr_pstrcat(pool, mt_human_count(pool, count), " ", count == 1 ? one : many, NULL);
}

const char *mt_human(apr_pool_t *pool, mt_unit unit, int64_t value)
{
    switch (unit) {
    case MT_BYTES:
        return mt_human_bytes(pool, value);
    case MT_SIGNED_BYTES:
        return apr_pstrcat(pool, value > 0 ? "+" : "", mt_human_bytes(pool, value), NULL);
    case MT_MICROS:
        return mt_human_micros(pool, value);
    default:
        return mt_human_count(pool, value);
    }
}

const char *mt_human_mean(apr_pool_t *pool, mt_unit unit, double mean)
{
    char text[sizeof "-1.23e-308"];
    if (unit == MT_COUNT && fabs(mean) < 100 && mean != trunc(mean)) {
        (void)snprintf(text, sizeof text, "%.3g", mean); /* APR's would write ".304" */
        return apr_pstrdup(pool, text);
    }
    return mt_human(pool, unit, mt_whole_part(mean));
}
