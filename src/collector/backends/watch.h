/* The duty of looking at backends from outside, through /proc. It finds the workers that no agent
 * speaks for, and keeps the sizes and histories of all up to date. */
#ifndef MEMTRACK_COLLECTOR_BACKENDS_WATCH_H
#define MEMTRACK_COLLECTOR_BACKENDS_WATCH_H

#include "collector/duty.h"

extern const mt_duty mt_watch_duty;

#endif
