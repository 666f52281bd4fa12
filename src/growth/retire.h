/* When a worker that has grown too large should make way for a new one. */
#ifndef MEMTRACK_GROWTH_RETIRE_H
#define MEMTRACK_GROWTH_RETIRE_H

#include "base/atomics.h"

/* What the workers of one group share. It starts zeroed, and may lie in shared memory. */
typedef struct {
    mt_word retired;
    mt_word last_turn;  /* when the last one was let go, in microseconds */
    mt_word has_fitted; /* a worker has grown up within the limit, since the last that did not */
    mt_word born_large; /* workers that passed the limit at once, and were left alone */
} mt_retirements;

/* One worker. It starts zeroed. */
typedef struct {
    mt_word raised_bytes; /* its own limit, if it was born too large */
    mt_word is_grown_up;
} mt_retiree;

typedef struct {
    int64_t limit_bytes;
    int64_t own_bytes; /* its anonymous size, less what it had at birth */
    int64_t requests;  /* that it has served */
} mt_worker_size;

/* Ask after the worker's requests. Replacing a worker that passes the limit in its first requests
 * would only bring another, so such a one may grow by half again. */
bool mt_is_oversized(mt_retirements *group, mt_retiree *worker, const mt_worker_size *size);

/* For an oversized worker, one of `workers`. True if it is to go now, which is counted; else it
 * asks again later. A second is what a server takes to start new workers, and no more than a
 * quarter of them (or one) go in that time, unless they are far over the limit. */
bool mt_take_retirement_turn(mt_retirements *group, const mt_worker_size *size, int64_t workers,
                             int64_t now);

#endif
