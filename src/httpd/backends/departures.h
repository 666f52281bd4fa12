/* Sees a request leave for a backend: where it goes, and which process listens there. No hook of
 * these runs for a request that httpd answers itself. */
#ifndef MEMTRACK_HTTPD_BACKENDS_DEPARTURES_H
#define MEMTRACK_HTTPD_BACKENDS_DEPARTURES_H

#include "httpd/module.h"

/* A pre_config hook: only by then is it known whether mod_proxy and mod_wsgi are loaded. */
int mt_departures_register(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp);

/* In a child, before the core starts. */
void mt_departures_bind(void);

#endif
