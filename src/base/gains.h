/* What a worker tells the growth rule about one route. growth/track.h makes it. */
#ifndef MEMTRACK_BASE_GAINS_H
#define MEMTRACK_BASE_GAINS_H

#include "base/numbers.h"

/* A stretch of one worker's life, about an eighth of its age long. Plain data, fit to be sent. */
typedef struct {
    int64_t requests;       /* in the stretch; 0 if this is no evidence */
    int64_t age;            /* at its end */
    int64_t counted;        /* those of the requests that had no excuse for a gain */
    int64_t gain_bytes;     /* of the counted requests */
    int64_t top_bytes;      /* the worker's high */
    int64_t fall_bytes;     /* its deepest recent drop under that */
    int64_t is_wandering;   /* it drops about as often as it rises, unlike garbage */
    int64_t pause_requests; /* since its last gain, or its birth */
    int64_t repeats;        /* gains that were not the first in a long while */
    /* Not 0 if the worker's own gains show a leak that pooling by age would be slow to see: one
     * that began late in its life, or an array that keeps doubling. */
    int64_t climb_bytes, climb_requests;
    int64_t is_doubling;
} mt_growth_evidence;

#endif
