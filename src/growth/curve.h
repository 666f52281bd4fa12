/* Applies the growth rule to sizes that were read from outside: a log, a soak test, a history. */
#ifndef MEMTRACK_GROWTH_CURVE_H
#define MEMTRACK_GROWTH_CURVE_H

#include "growth/rule.h"

enum { MT_CURVE_PIECES = 64 };

typedef struct {
    int64_t from, to;                 /* the `place` of its first and last points */
    int64_t requests, first_requests; /* of all its points, and of the first */
    int64_t floor_bytes;              /* the least of its sizes, so that a spike is no gain */
} mt_curve_piece;

/* One worker's sizes, downsampled to MT_CURVE_PIECES runs of adjacent points. Points may come in
 * any order. It starts zeroed. */
typedef struct {
    int64_t requests;
    int64_t first, last, most; /* of the sizes */
    int length;
    mt_curve_piece pieces[MT_CURVE_PIECES + 1];
} mt_curve;

/* Adds the size at `place`, such as a time, which stands for `requests` requests. An absent or
 * negative size is ignored. */
void mt_curve_add(mt_curve *curve, int64_t place, int64_t requests, int64_t bytes);

/* Feeds the curve to the growth rule. Replay all of a route's workers into one state, oldest first,
 * and then call mt_growth_answer_of. */
void mt_curve_replay(const mt_curve *curve, mt_growth_state *state);

/* The answer for this curve alone. */
mt_growth_answer mt_curve_answer(const mt_curve *curve);

typedef struct {
    double rate;        /* bytes per point */
    int64_t rise_bytes; /* over the part that rose */
} mt_rise;

/* For a few sizes that are evenly spaced in time, some of which may be absent. Returns zeros unless
 * they rise steadily to the end: warm-up, spikes, a sawtooth and a single step do not. */
mt_rise mt_rise_of(const int64_t *bytes, int count);

#endif
