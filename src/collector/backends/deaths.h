/* Decides whether the exit of a worker with an agent was a death. It was not if the worker sent a
 * goodbye, or its master sent a dismissal. Either can arrive after the exit is noticed, on another
 * connection, so the worker stays listed until all connections have been read. */
#ifndef MEMTRACK_COLLECTOR_BACKENDS_DEATHS_H
#define MEMTRACK_COLLECTOR_BACKENDS_DEATHS_H

#include "collector/duty.h"

/* `sender` is the pid at the other end of the connection, or 0. */
void mt_deaths_take_dismissal(const mt_collector *collector, const mt_wire_dismissal *dismissal,
                              int64_t sender);

/* Its connection or its process has ended, without a goodbye so far. */
void mt_deaths_note_end(const mt_collector *collector, mt_worker *worker);

/* Call it when all messages have been read. It removes the workers that have exited, and records
 * and logs those that died. */
void mt_deaths_settle(const mt_collector *collector);

/* Notices the end of workers that have not connected to this collector yet. */
extern const mt_duty mt_deaths_duty;

#endif
