/* The duty that watches backends through /proc. It finds workers that have no agent, and updates
 * the sizes and histories of all workers. */
#ifndef MEMTRACK_COLLECTOR_BACKENDS_WATCH_H
#define MEMTRACK_COLLECTOR_BACKENDS_WATCH_H

#include "collector/duty.h"

extern const mt_duty mt_watch_duty;

#endif
