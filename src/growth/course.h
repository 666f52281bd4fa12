/* The rule, for sizes that were read from outside: a worker's log, a soak, a history. */
#ifndef MEMTRACK_GROWTH_COURSE_H
#define MEMTRACK_GROWTH_COURSE_H

#include "growth/rule.h"

enum { MT_COURSE_LEGS = 64 };

typedef struct {
    int64_t from, to;                 /* the places of its first and last points */
    int64_t requests, first_requests; /* of all its points, and of the first */
    int64_t floor_bytes;              /* the least of its sizes, so that a spike is no gain */
} mt_leg;

/* One worker's sizes, in constant memory and from points in any order. It starts zeroed. */
typedef struct {
    int64_t requests;
    int64_t first, last, most; /* of the sizes */
    int length;
    mt_leg legs[MT_COURSE_LEGS + 1];
} mt_course;

/* Adds the size at `place`, such as a time, which stands for `requests` requests. An absent or
 * negative size is ignored. */
void mt_course_add(mt_course *course, int64_t place, int64_t requests, int64_t bytes);

/* Adds the worker's evidence to `state`. Tell all workers of a route to one state, oldest first,
 * and then ask mt_growth_answer_of. */
void mt_course_tell(const mt_course *course, mt_growth_state *state);

/* The answer for this course alone. */
mt_growth_answer mt_course_answer(const mt_course *course);

typedef struct {
    double rate;        /* bytes per step */
    int64_t rise_bytes; /* over the part that rose */
} mt_rise;

/* For a few evenly spaced sizes that do not go by requests, some of which may be absent. Zeros
 * unless they rise steadily to the end: warm-up, spikes, sawtooth and one step are no rise. */
mt_rise mt_rise_of(const int64_t *bytes, int count);

#endif
