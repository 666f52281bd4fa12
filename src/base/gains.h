/* What a worker tells the growth rule about one route. growth/track.h makes it. */
#ifndef MEMTRACK_BASE_GAINS_H
#define MEMTRACK_BASE_GAINS_H

#include "base/numbers.h"

/* One interval of a worker's life, about an eighth of its age long. Ages and lengths are in the
 * route's requests. Plain data, fit to be sent. */
typedef struct {
    int64_t requests;   /* in the interval; 0 if this is no evidence */
    int64_t age;        /* at its end */
    int64_t counted;    /* those of the requests whose gains are not put down to start-up */
    int64_t gain_bytes; /* by how much the counted requests raised the high-water mark */
    /* Their part of the worker's total gain, where that total leaves out the largest single gain.
     */
    int64_t repeated_bytes;
    int64_t high_bytes;   /* the high-water mark */
    int64_t fall_bytes;   /* the deepest recent drop below it */
    int64_t is_wandering; /* it drops about as often as it rises, unlike garbage */
    int64_t is_overdue;   /* the worker has gone without a gain for longer than is usual for it */
    /* Not 0 if its gains have kept an even pace while their sum doubled several times. */
    int64_t streak_bytes, streak_requests;
} mt_growth_evidence;

#endif
