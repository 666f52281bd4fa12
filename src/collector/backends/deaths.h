/* Decides whether the end of a worker with an agent was a death. It was not if the worker said
 * goodbye, or if its master said that it would end it. Either may be heard after the end, since
 * they come on other connections, so the worker stays listed until all have been read. */
#ifndef MEMTRACK_COLLECTOR_BACKENDS_DEATHS_H
#define MEMTRACK_COLLECTOR_BACKENDS_DEATHS_H

#include "collector/duty.h"

/* `sender` is the pid at the other end of the connection, or 0. */
void mt_deaths_take_dismissal(const mt_collector *collector, const mt_wire_dismissal *dismissal,
                              int64_t sender);

/* Its connection or its process has ended, without a goodbye so far. */
void mt_deaths_note_end(const mt_collector *collector, mt_worker *worker);

/* For when nothing is left to read: takes the workers that ended a moment ago off the list, and
 * reports those that died. */
void mt_deaths_settle(const mt_collector *collector);

/* Notices the end of workers that have not connected to this collector yet. */
extern const mt_duty mt_deaths_duty;

#endif
