/* The life of a worker that has an agent: its hello, what it keeps, and its end. */
#ifndef MEMTRACK_COLLECTOR_BACKENDS_WORKERS_H
#define MEMTRACK_COLLECTOR_BACKENDS_WORKERS_H

#include <sys/types.h>

#include "collector/duty.h"

/* Identifies a worker by what its master also knows: its release and its pid. */
static inline uint64_t mt_dismissal_token(uint64_t release, int64_t pid)
{
    return mt_hash(release, &pid, sizeof pid);
}

/* Finds the worker again, or adds it. NULL if there is no room, or it has declined to measure. */
mt_worker *mt_worker_greet(const mt_collector *collector, const mt_wire_hello *hello, pid_t pid,
                           uid_t user);

/* One of its connections has ended without a goodbye. Returns whether the worker has exited. */
bool mt_worker_disconnect(const mt_collector *collector, mt_worker *worker);

/* NULL if nobody has claimed the ticket, or that worker has gone. */
mt_worker *mt_worker_of_ticket(const mt_collector *collector, const mt_ticket_place *ticket);

/* Whether it has a connection to this collector. It has none from a reload until it next sends. */
bool mt_worker_is_connected(const mt_collector *collector, const mt_worker *worker);

/* Whether its process is still there, as far as /proc shows. */
bool mt_worker_is_alive(const mt_worker *worker);

/* Stores the worker-wide figures of a validated record, and releases its ticket's permit to
 * retire. */
void mt_worker_take_record(const mt_collector *collector, mt_worker *worker,
                           const mt_wire_record *record, apr_time_t permit_time);

#endif
