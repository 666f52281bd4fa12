/* One route in one worker: turns what it keeps after each request into evidence for growth/rule.h.
 *
 * Only a new high counts as a gain. So a queue, a full cache and garbage that has been collected
 * once gain less and less as the worker ages, while a leak gains at the same pace for ever.
 * A worker's age is the number of the route's requests that it has served. */
#ifndef MEMTRACK_GROWTH_TRACK_H
#define MEMTRACK_GROWTH_TRACK_H

#include "base/gains.h"

enum { MT_TRACK_MARKS = 7, MT_TRACK_THREADS = 256 };

/* What the worker keeps for the route now. */
typedef struct {
    int64_t requests; /* since the last reading */
    int64_t bytes;
    int64_t thread;      /* a small number for the thread that served the request, or 0 */
    int64_t connections; /* open in the worker, or 0 */
} mt_growth_reading;

typedef struct {
    int64_t age, gained_bytes;
} mt_growth_mark;

/* It starts zeroed. */
typedef struct {
    mt_growth_mark now;
    mt_growth_evidence stretch;
    int64_t last_bytes, last_gain_age;
    int64_t rises, drops;
    int64_t recent_top_bytes; /* since `newer` */
    int64_t most_connections;
    int64_t newcomers; /* requests that may yet be setting up one of those connections */
    uint64_t threads[MT_TRACK_THREADS / 64]; /* a bit for each that has served the route */
    mt_growth_mark older, newer;             /* at the last two doublings of its age */
    mt_growth_mark marks[MT_TRACK_MARKS];    /* at its last notable gains, oldest first */
} mt_growth_track;

/* Takes a reading. Most leave `evidence` with no requests; one that ends a stretch fills it. */
void mt_growth_track_add(mt_growth_track *track, const mt_growth_reading *reading,
                         mt_growth_evidence *evidence);

/* Ends the stretch early, at the end of a worker's story. */
mt_growth_evidence mt_growth_track_flush(mt_growth_track *track);

/* The age at which the stretch ends. Until then, readings of 0 bytes can be left out. */
int64_t mt_growth_track_due(const mt_growth_track *track);

#endif
