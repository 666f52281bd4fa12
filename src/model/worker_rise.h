/* Whether a worker is growing, by the kernel's figures alone. */
#ifndef MEMTRACK_MODEL_WORKER_RISE_H
#define MEMTRACK_MODEL_WORKER_RISE_H

#include "model/snapshot.h"

/* A rise that lasts up to now. Zeros mean none. */
typedef struct {
    int64_t bytes, seconds;
} mt_worker_rise;

/* The longest even rise in its history, above all that it had before. Warm-up slows down, a spike
 * or a single step is not even, and garbage falls back. `now` is in seconds. */
mt_worker_rise mt_worker_rise_of(const mt_child *worker, int64_t now);

/* Whether a worker of that size has gained too much for too long to be warming up. */
bool mt_rise_is_growth(mt_worker_rise rise, int64_t anon_bytes);

#endif
