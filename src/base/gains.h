/* The growth rule's input: a summary of one route in one worker, made by growth/track.h. */
#ifndef MEMTRACK_BASE_GAINS_H
#define MEMTRACK_BASE_GAINS_H

#include "base/numbers.h"

/* Covers one interval of a worker's life, about age / 8 long. Ages and lengths are in requests of
 * the route. It holds no pointers, so it can be sent to another process. */
typedef struct {
    int64_t requests;   /* in the interval; 0 if the summary is empty */
    int64_t age;        /* at its end */
    int64_t counted;    /* those of the requests whose gains are not put down to start-up */
    int64_t gain_bytes; /* by how much the counted requests raised the high-water mark */
    /* gain_bytes without the worker's largest single gain, so that a one-off load counts as 0. */
    int64_t repeated_bytes;
    int64_t high_bytes;   /* the high-water mark */
    int64_t fall_bytes;   /* the deepest recent drop below it */
    int64_t is_wandering; /* drops > rises / 2: a random walk, unlike garbage's sawtooth */
    int64_t is_overdue;   /* the time since its last gain is unusually long */
    /* The gain and the length of the current streak (see growth/track.c), or 0 without one. */
    int64_t streak_bytes, streak_requests;
} mt_gains;

#endif
