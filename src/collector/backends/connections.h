/* The duty of the agents' socket: it takes connections and their messages, within limits. */
#ifndef MEMTRACK_COLLECTOR_BACKENDS_CONNECTIONS_H
#define MEMTRACK_COLLECTOR_BACKENDS_CONNECTIONS_H

#include "collector/duty.h"

/* The parent sets it before the collector is forked: a socket that listens without blocking, or -1.
 */
extern int mt_agents_listener;

extern const mt_duty mt_agents_duty;

#endif
