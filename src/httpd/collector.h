/* The parent starts the collector, starts it again if it dies, and ends it. */
#ifndef MEMTRACK_HTTPD_COLLECTOR_H
#define MEMTRACK_HTTPD_COLLECTOR_H

#include "httpd/server.h"

/* Once the segment and whatever the duties need are ready. The collector ends with `pconf`. */
void mt_collector_start(apr_pool_t *pconf);

/* For the monitor hook: starts one if there is none. */
void mt_collector_revive(void);

#endif
