/* The profile's part of the status handler. */
#ifndef MEMTRACK_HTTPD_STATUS_PROFILE_H
#define MEMTRACK_HTTPD_STATUS_PROFILE_H

#include "html/page.h"
#include "httpd/module.h"

/* Gives a page the profile of its route or of all, and says which profile is running. */
void mt_status_add_profile(mt_page *page, request_rec *r, apr_pool_t *pool);

/* Answers ?pprof. */
int mt_status_send_pprof(request_rec *r, const apr_table_t *query, const mt_output *out);

/* The action "profile". Returns an HTTP status, and may change what is said with it. */
int mt_status_demand_profile(request_rec *r, const apr_table_t *form, const char **message);

#endif
