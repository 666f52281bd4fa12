/* The action that asks for an inspection. */
#ifndef MEMTRACK_HTTPD_STATUS_INSPECT_H
#define MEMTRACK_HTTPD_STATUS_INSPECT_H

#include "httpd/module.h"

/* Of the backend that the form names, or else of all that can be inspected. Returns an HTTP status,
 * and sets what is said with it. */
int mt_status_demand_inspection(request_rec *r, const apr_table_t *form, const char **message);

#endif
