/* Tells from a holder's sizes at the last few inspections whether it keeps growing.
 *
 * The intervals between inspections double. A leak gains as much per request in the latest as in
 * those before, while warm-up gains less and less. */
#ifndef MEMTRACK_INSPECT_TREND_H
#define MEMTRACK_INSPECT_TREND_H

#include "base/inspection.h"

enum { MT_REMEMBERED = 6 }; /* inspections */

/* Each array has the newest first. */
typedef struct {
    int count;
    const int64_t *requests; /* of the routes that add to it, or else of the worker */
    const int64_t *bytes, *items;
    int64_t limit;           /* in items, or absent */
    int64_t machine_bytes;   /* a limit that allows more than this is ignored */
    int64_t noise_bytes;     /* 0 for exact sizes; else what one sample stands for */
    int64_t in_flight_bytes; /* a gain of up to this may belong to unfinished requests */
    int64_t turnover_bytes;  /* a gain of up to this may be contents that come and go */
    int64_t kept_bytes;      /* of the latest gain, what samples show to have outlived a request */
    mt_holder_trend before;
} mt_sizes;

typedef struct {
    mt_holder_trend trend;
    int64_t bytes_per_request; /* 0 unless it gains */
    int64_t full_bytes;        /* absent unless it is a cache */
} mt_trend_verdict;

mt_trend_verdict mt_trend_judge(const mt_sizes *sizes);

#endif
