/* Which process listens on a TCP port of this machine. */
#ifndef MEMTRACK_COLLECTOR_BACKENDS_LISTENERS_H
#define MEMTRACK_COLLECTOR_BACKENDS_LISTENERS_H

#include "store/destinations.h"

/* Sets `listener_pid` of the TCP destinations that have no agent, where it can. Only root and a
 * process's own user may see its sockets, so httpd's parent calls this. It takes nothing from the
 * segment but addresses and numbers to compare, and opens no file of any other process. */
void mt_find_tcp_listeners(mt_destinations *all, apr_time_t now, apr_pool_t *pool);

#endif
