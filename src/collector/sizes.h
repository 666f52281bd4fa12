/* Reads the size of a worker whose request has just grown. The worker tells of an allocation before
 * it touches the pages, and may be killed before it looks again. */
#ifndef MEMTRACK_COLLECTOR_SIZES_H
#define MEMTRACK_COLLECTOR_SIZES_H

#include "collector/duty.h"

extern const mt_duty mt_sizes_duty;

#endif
