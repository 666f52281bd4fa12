/* Sizes and durations as people read them. */
#ifndef MEMTRACK_MODEL_HUMAN_H
#define MEMTRACK_MODEL_HUMAN_H

#include <apr_pools.h>

#include "base/units.h"
#include "base/measures.h"

/* MT_ABSENT for NAN, and for what does not fit. */
static inline int64_t mt_whole_part(double real)
{
    return real > -0x1p63 && real < 0x1p63 ? (int64_t)real : MT_ABSENT;
}

/* "412 B", "31.0 MiB", "-4.00 KiB". These all give "–" for MT_ABSENT. */
const char *mt_human_bytes(apr_pool_t *pool, int64_t bytes);
/* "1,234,567" */
const char *mt_human_count(apr_pool_t *pool, int64_t count);
/* "340 µs", "12.5 ms", "45.0 s", "12 min", "4.0 h", "3.5 d" */
const char *mt_human_micros(apr_pool_t *pool, int64_t micros);
/* "45 s", and from two minutes on as mt_human_micros */
const char *mt_human_seconds(apr_pool_t *pool, int64_t seconds);
/* "2026-03-01 17:04:05", in UTC, from Unix seconds */
const char *mt_human_time(apr_pool_t *pool, int64_t seconds);
/* "1 child", "2,000 children" */
const char *mt_human_some(apr_pool_t *pool, int64_t count, const char *one, const char *many);
/* Whichever of those suits the unit. Signed bytes carry their "+". */
const char *mt_human(apr_pool_t *pool, mt_unit unit, int64_t value);
/* The same for a mean, which is NAN where it was not measured. A small count reads "0.304". */
const char *mt_human_mean(apr_pool_t *pool, mt_unit unit, double mean);

#endif
