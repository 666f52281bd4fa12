/* Whether a series of sizes rises, and how fast. */
#ifndef MEMTRACK_MODEL_TREND_H
#define MEMTRACK_MODEL_TREND_H

#include "model/snapshot.h"

typedef struct {
    int64_t rate;       /* bytes per step, or per hour of a history; absent with too few sizes */
    int64_t rise_bytes; /* over the part that rose. Both are 0 unless it rose steadily. */
} mt_trend;

/* The growth rule's view of `count` evenly spaced sizes, some of which may be absent. Warm-up,
 * spikes, sawtooth and a single step do not count as a rise. */
mt_trend mt_trend_of(const int64_t *bytes, int count);

mt_trend mt_trend_of_history(const mt_history *history);

#endif
