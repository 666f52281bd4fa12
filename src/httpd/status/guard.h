/* Who may see the status page, and who may act through it. */
#ifndef MEMTRACK_HTTPD_STATUS_GUARD_H
#define MEMTRACK_HTTPD_STATUS_GUARD_H

#include <stdbool.h>

#include "httpd/module.h"

#define MT_STATUS_HANDLER "memtrack-status"

/* post_config: finds the SetHandler lines of the server's own configuration that name us. */
int mt_status_guard_start(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp, server_rec *s);

/* Whether one of those lines applies to the request. A tenant can name any handler, through
 * .htaccess or a type map, but cannot make this true. */
bool mt_is_status_page(const request_rec *r);

/* The path of the first <Location> that has such a line, or NULL. */
const char *mt_status_page_path(void);

/* Whether a browser sent the request on behalf of another site. */
bool mt_is_cross_site(const request_rec *r);

#endif
