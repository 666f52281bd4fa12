/* What a worker's figures say of its need for memory. */
#ifndef MEMTRACK_MODEL_WORKERS_H
#define MEMTRACK_MODEL_WORKERS_H

#include "model/snapshot.h"

/* Its anonymous size, with what it has just allocated and is about to touch. */
static inline int64_t mt_worker_likely_bytes(const mt_child *worker)
{
    return worker->expected_bytes > 0 ? worker->expected_bytes : worker->anon_bytes;
}

/* What one more worker like this costs at its largest. */
int64_t mt_worker_own_bytes(const mt_child *worker);

/* A lower bound on the memory that its exit would free now. */
int64_t mt_worker_held_bytes(const mt_child *worker);

/* What its largest running request has taken, capped by the worker's growth since birth; or 0. */
int64_t mt_running_spike_bytes(const mt_child *worker);

/* The route that a request's path gives. An application's name for it is known only at its end. */
void mt_running_route(const mt_running *request, char route[MT_ROUTE_SIZE]);

#endif
