/* mod_wsgi's daemon processes, measured with nothing installed. They are forked from the parent and
 * run none of httpd's hooks, so mod_wsgi's own calls tell what they do. Each gives up the segment,
 * since it may run a tenant's code as a tenant's user, and becomes an agent like any other. */
#ifndef MEMTRACK_HTTPD_BACKENDS_WSGI_DAEMONS_H
#define MEMTRACK_HTTPD_BACKENDS_WSGI_DAEMONS_H

#include "httpd/module.h"

/* The open_logs hook, which comes before mod_wsgi forks any. */
int mt_wsgi_daemons_watch(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp, server_rec *s);

#endif
