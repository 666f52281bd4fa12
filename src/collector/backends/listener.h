/* The socket on which the collector takes agents' connections. */
#ifndef MEMTRACK_COLLECTOR_BACKENDS_LISTENER_H
#define MEMTRACK_COLLECTOR_BACKENDS_LISTENER_H

/* It listens without blocking, or is -1. The parent sets it before the collector is forked. */
extern int mt_agents_listener;

#endif
