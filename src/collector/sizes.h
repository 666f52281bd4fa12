/* Reads the size of a worker whose request has just grown. The worker publishes an allocation
 * before it touches the pages, and may be killed before it reads its own size again. */
#ifndef MEMTRACK_COLLECTOR_SIZES_H
#define MEMTRACK_COLLECTOR_SIZES_H

#include "collector/duty.h"

extern const mt_duty mt_sizes_duty;

#endif
