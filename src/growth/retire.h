/* When a worker that has grown too large should make way for a new one. */
#ifndef MEMTRACK_GROWTH_RETIRE_H
#define MEMTRACK_GROWTH_RETIRE_H

#include "base/atomics.h"

/* What the workers of one group share. It starts zeroed, and may lie in shared memory. */
typedef struct {
    mt_word retired;
    mt_word last_retired_at; /* when the last one was let go, in microseconds */
    mt_word has_fitted;      /* a worker reached YOUNG_REQUESTS within the limit; used once */
    mt_word born_large;      /* workers that passed the limit at once, and were left alone */
} mt_retirements;

/* One worker. It starts zeroed. */
typedef struct {
    mt_word raised_bytes; /* its own limit, if it was born too large */
    mt_word is_past_start_up;
} mt_retiree;

typedef struct {
    int64_t limit_bytes;
    int64_t own_bytes; /* its anonymous size, less what it had at birth */
    int64_t requests;  /* that it has served */
} mt_worker_size;

/* Call after each request. Replacing a worker that passes the limit in its first requests would
 * only bring another like it, so that one's limit becomes 1.5 times its size. */
bool mt_is_oversized(mt_retirements *group, mt_retiree *worker, const mt_worker_size *size);

/* A rate limit for the oversized among `workers`. True, and counted, if this one is to exit now;
 * otherwise it asks again later. A server takes about a second to start new workers, so the limit
 * is max(workers / 4, 1) a second, or four times that for a worker above 1.5 times its limit. */
bool mt_take_retirement_permit(mt_retirements *group, const mt_worker_size *size, int64_t workers,
                               int64_t now);

#endif
