/* The largest worker that a group has had. It outlives the worker, so that sizing remembers. */
#ifndef MEMTRACK_STORE_LARGEST_H
#define MEMTRACK_STORE_LARGEST_H

#include "model/snapshot.h"
#include "store/shared.h"

/* A worker at its largest. */
typedef struct {
    apr_time_t time;
    int64_t own_bytes;   /* its anonymous size, less what it had at birth */
    int64_t route_bytes; /* the part that one route is to blame for, or 0 */
    int64_t is_spike;    /* that part was one request's, and not kept */
    mt_route_key key;    /* of that route */
} mt_largest_worker;

/* It starts zeroed. */
typedef struct {
    mt_word own_bytes, time; /* of `worker`, for a quick look */
    mt_word most_running;    /* requests at once in one worker */
    mt_version version;
    mt_largest_worker worker;
} mt_largest;

/* Whether a worker of that size would be remembered. One is forgotten after 8 days. */
bool mt_largest_wants(const mt_largest *largest, int64_t own_bytes, apr_time_t now);

/* Remembers it, if so. */
void mt_largest_offer(mt_largest *largest, const mt_largest_worker *worker);

void mt_largest_reset(mt_largest *largest);

/* Sets the facts of `sizing` that tell of the largest worker. */
void mt_largest_read(const mt_largest *largest, apr_time_t now, mt_sizing *sizing,
                     apr_pool_t *pool);

#endif
