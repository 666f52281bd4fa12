/* A master's connection to the collector, for a master with one thread. Nothing here waits. */
#ifndef MEMTRACK_AGENT_DISMISSAL_H
#define MEMTRACK_AGENT_DISMISSAL_H

#include "base/wire.h"

/* Before the master signals the worker. It leaves errno as it was. */
void mt_dismissal_send(const char *socket_path, mt_wire_dismissal dismissal);

/* Before a fork, so that no worker gets the connection. */
void mt_dismissal_hang_up(void);

#endif
