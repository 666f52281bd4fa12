/* CPU time from an agent. Like its evidence, it names a route by the worker's own row, and may have
 * to wait until httpd has finished the request. */
#ifndef MEMTRACK_COLLECTOR_BACKENDS_CPU_TIMES_H
#define MEMTRACK_COLLECTOR_BACKENDS_CPU_TIMES_H

#include "collector/duty.h"

/* Adds a sound one to the profile, now or when its route is known. False without room. */
bool mt_cpu_times_take(const mt_collector *collector, const mt_worker *worker,
                       const mt_cpu_time *time);

void mt_cpu_times_place_waiting(const mt_collector *collector);

#endif
