/* From the process that listens at a destination to the workers that serve it. */
#ifndef MEMTRACK_COLLECTOR_BACKENDS_DISCOVERY_H
#define MEMTRACK_COLLECTOR_BACKENDS_DISCOVERY_H

#include "collector/duty.h"

/* Adds the workers that are not listed yet, or notes at the destination why there are none. */
void mt_discover_workers(const mt_collector *collector);

#endif
