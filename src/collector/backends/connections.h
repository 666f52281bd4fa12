/* The duty that accepts agents' connections and reads their messages, at a bounded rate. */
#ifndef MEMTRACK_COLLECTOR_BACKENDS_CONNECTIONS_H
#define MEMTRACK_COLLECTOR_BACKENDS_CONNECTIONS_H

#include "collector/backends/listener.h"
#include "collector/duty.h"

extern const mt_duty mt_agents_duty;

#endif
