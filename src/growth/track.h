/* One route in one worker: summarises what it keeps after each request, for growth/rule.h.
 *
 * A worker's age is the number of the route's requests that it has served. A gain is a rise of the
 * high-water mark of what it keeps. So a queue, a full cache and garbage that has been collected
 * once gain less and less as the worker ages, while a leak gains at the same rate for ever. */
#ifndef MEMTRACK_GROWTH_TRACK_H
#define MEMTRACK_GROWTH_TRACK_H

#include "base/gains.h"

enum { MT_TRACK_THREADS = 256 };

/* Less than four of the ledger's samples is noise. */
#define MT_LEAST_GAIN_BYTES (128 * MT_KIB)

/* A rate counts as sustained while it is at least this fraction of the earlier rate. */
#define MT_LASTING_SHARE 0.75

/* Less than this fraction of a sum is negligible. */
#define MT_LEAST_SHARE 0.2

/* The fewest steps (see ages.h), observed or missing, that are taken as more than chance. */
#define MT_TELLING_STEPS 12

/* What the worker keeps for the route now. */
typedef struct {
    int64_t requests; /* since the last reading */
    int64_t bytes;
    int64_t thread;      /* a small number for the thread that served the request, or 0 */
    int64_t connections; /* open in the worker, or 0 */
} mt_growth_reading;

/* A point in a worker's life. */
typedef struct {
    int64_t age, gained_bytes, gain_count;
} mt_growth_point;

/* It starts zeroed. */
typedef struct {
    mt_growth_point now;
    mt_gains interval; /* the one that is running */
    int64_t last_bytes;
    int64_t rises, drops; /* from one reading to the next; halved after each interval */
    int64_t largest_gain_bytes;
    int64_t last_gain_age, longest_pause;
    struct {
        mt_growth_point start, previous_start;
        int64_t high_bytes;
    } octave; /* the current span from some age to twice that age */
    struct {
        mt_growth_point start, last_doubling;
        mt_growth_point before; /* at a quarter to a half of the age at its start */
        int doublings;
    } streak;
    int64_t most_connections;
    int64_t new_connections; /* beyond the earlier maximum; each exempts one request */
    uint64_t threads[MT_TRACK_THREADS / 64]; /* a bit for each that has served the route */
} mt_growth_track;

/* Takes a reading. If that ends an interval it fills `gains`, and otherwise sets its `requests`
 * to 0. */
void mt_growth_track_add(mt_growth_track *track, const mt_growth_reading *reading, mt_gains *gains);

/* Whether that thread has given it a reading. */
bool mt_growth_track_knows(const mt_growth_track *track, int64_t thread);

/* Ends the interval early, after a worker's last reading. */
mt_gains mt_growth_track_flush(mt_growth_track *track);

/* The age at which the interval ends. Until then, readings of 0 bytes can be left out. */
int64_t mt_growth_track_due(const mt_growth_track *track);

/* How many more requests must be served for the rule to see `wanted` more, if it has seen `seen`.
 * Workers hold back their current interval, so this is wanted + (seen + wanted) / 8. */
int64_t mt_growth_requests_with_lag(int64_t seen, int64_t wanted);

#endif
