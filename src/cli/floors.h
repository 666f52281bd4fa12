/* Whether a series of sizes keeps rising, in constant memory and from points in any order.
 *
 * It judges the floor, the least that is held from some point on, so that spikes and a collector's
 * sawtooth are no growth. It goes by requests and not by the clock, so that idling is no plateau.
 */
#ifndef MEMTRACK_CLI_FLOORS_H
#define MEMTRACK_CLI_FLOORS_H

#include "model/measures.h"

enum { MT_FLOORS_STRETCHES = 32 };

/* A rise under this may be the ledger's sampling or the allocator's rounding. */
#define MT_FLOORS_LEAST_RISE (256 * MT_KIB)

/* Until a child has served this many, a modest rise is warm-up. */
enum { MT_WARM_UP_REQUESTS = 256 };

typedef struct {
    int64_t from, to; /* the places of its first and last points */
    int64_t requests;
    int64_t floor;
} mt_stretch;

/* All zeros is an empty series. */
typedef struct {
    int64_t requests;
    int64_t first, last, most;
    int length;
    mt_stretch stretches[MT_FLOORS_STRETCHES + 1];
} mt_floors;

/* Adds the size at `place`, such as a time, which stands for `requests` requests. An absent or
 * negative size is ignored. */
void mt_floors_add(mt_floors *series, int64_t place, int64_t requests, int64_t bytes);

/* Bytes per request if it rises steadily up to its end, else MT_ABSENT. */
int64_t mt_floors_growth(const mt_floors *series);

#endif
